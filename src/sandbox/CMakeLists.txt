# The static library, where there is one, spares the wheel a run-time dependency.
find_library(SECCOMP_LIBRARY NAMES libseccomp.a seccomp REQUIRED)
find_path(SECCOMP_INCLUDE_DIR seccomp.h REQUIRED)

winnow_part(sandbox PUBLIC winnow_base PRIVATE ${SECCOMP_LIBRARY})
target_include_directories(winnow_sandbox SYSTEM PRIVATE ${SECCOMP_INCLUDE_DIR})

add_executable(winnow-launch launcher/main.cpp)
target_link_libraries(winnow-launch PRIVATE winnow_sandbox)
target_link_options(winnow-launch PRIVATE LINKER:--as-needed)
winnow_ship(winnow-launch bin)

if(TARGET sandbox_tests)
  add_dependencies(sandbox_tests winnow-launch)
endif()
