# winnow._light defines what the light headers declare. Extensions find its symbols when they are loaded.
file(GLOB runtime_sources CONFIGURE_DEPENDS *.cpp)
winnow_python_module(_light ${runtime_sources})
target_include_directories(_light SYSTEM PRIVATE ${PROJECT_SOURCE_DIR}/python/winnow/include)
target_link_libraries(_light PRIVATE ${CMAKE_DL_LIBS})
# Its time counts against the candidate, in every kind of build.
target_compile_options(_light PRIVATE -O2)
