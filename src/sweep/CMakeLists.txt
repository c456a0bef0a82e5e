winnow_part(sweep PUBLIC winnow_agent PRIVATE winnow_device)

# Only the headers are used, so that the wheel needs no library for it.
find_path(WINNOW_toml_INCLUDE toml++/toml.h)
if(WINNOW_toml_INCLUDE)
  target_include_directories(winnow_sweep SYSTEM PRIVATE ${WINNOW_toml_INCLUDE})
else()
  FetchContent_Declare(tomlplusplus GIT_REPOSITORY https://github.com/marzer/tomlplusplus.git GIT_TAG v3.3.0 SOURCE_SUBDIR none)
  FetchContent_MakeAvailable(tomlplusplus)
  target_include_directories(winnow_sweep SYSTEM PRIVATE ${tomlplusplus_SOURCE_DIR}/include)
endif()
