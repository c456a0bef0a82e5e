winnow_part(compile PUBLIC winnow_base PRIVATE winnow_sandbox)

add_executable(winnow-build tool/main.cpp)
target_link_libraries(winnow-build PRIVATE winnow_compile)
add_dependencies(winnow-build winnow-launch _light)
winnow_ship(winnow-build bin)
