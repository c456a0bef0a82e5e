winnow_python_module(_core core_module.cpp)
target_link_libraries(_core PRIVATE winnow_cli)

winnow_python_module(_worker worker_module.cpp worker_operations.cpp)
target_link_libraries(_worker PRIVATE winnow_compare winnow_measure winnow_worker)
