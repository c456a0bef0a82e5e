# The target winnow_tree_sitter: the parser runtime and the CUDA grammar, linked statically so that the wheel
# needs neither. No distribution has the grammar, and it needs a newer runtime than Debian 12 and Ubuntu 24.04
# have, so both come from their makers' pinned source releases.
if(DEFINED ENV{XDG_CACHE_HOME})
  set(user_cache $ENV{XDG_CACHE_HOME})
elseif(DEFINED ENV{HOME})
  set(user_cache $ENV{HOME}/.cache)
else()
  set(user_cache ${CMAKE_BINARY_DIR})
endif()
set(WINNOW_DOWNLOADS ${user_cache}/winnow/downloads CACHE PATH "Where source archives are looked for and kept")

# Unpacks NAME.tar.gz into the build folder, if it is in WINNOW_DOWNLOADS or can be downloaded.
function(winnow_unpack_release name requirement sha256)
  if(EXISTS ${CMAKE_CURRENT_BINARY_DIR}/${name})
    return()
  endif()
  set(kept ${WINNOW_DOWNLOADS}/${name}.tar.gz)
  set(archive ${kept})
  set(found "")
  if(EXISTS ${kept})
    file(SHA256 ${kept} found)
  endif()
  if(NOT found STREQUAL sha256)
    set(archive ${CMAKE_CURRENT_BINARY_DIR}/${name}.tar.gz)
    # Through pip, which knows the user's index. An isolated build hides pip by way of PYTHONPATH.
    string(REGEX REPLACE "==.*" "" package ${requirement})
    execute_process(
      COMMAND ${CMAKE_COMMAND} -E env --unset=PYTHONPATH ${Python_EXECUTABLE} -m pip download --quiet --retries 1
              --no-deps --no-binary ${package} --dest ${CMAKE_CURRENT_BINARY_DIR} ${requirement}
      TIMEOUT 300)
    if(EXISTS ${archive})
      file(SHA256 ${archive} found)
    endif()
    if(NOT found STREQUAL sha256)
      return()
    endif()
    # A home folder that cannot be written to only costs the next build a download.
    execute_process(COMMAND ${CMAKE_COMMAND} -E copy ${archive} ${kept} ERROR_QUIET)
  endif()
  file(ARCHIVE_EXTRACT INPUT ${archive} DESTINATION ${CMAKE_CURRENT_BINARY_DIR}/unpacking)
  file(RENAME ${CMAKE_CURRENT_BINARY_DIR}/unpacking/${name} ${CMAKE_CURRENT_BINARY_DIR}/${name})
endfunction()

set(runtime_release tree-sitter-0.25.2)
set(grammar_release tree_sitter_cuda-0.21.2)
winnow_unpack_release(${runtime_release} tree-sitter==0.25.2
                      fe43c158555da46723b28b52e058ad444195afd1db3ca7720c59a254544e9c20)
winnow_unpack_release(${grammar_release} tree-sitter-cuda==0.21.2
                      40a5025e82819d351ffcf3daee5d11d1918147a2091d201685a391aa6f7442c4)
set(runtime ${CMAKE_CURRENT_BINARY_DIR}/${runtime_release}/tree_sitter/core/lib)
set(grammar ${CMAKE_CURRENT_BINARY_DIR}/${grammar_release}/src)

if(EXISTS ${runtime} AND EXISTS ${grammar})
  add_library(winnow_tree_sitter STATIC ${runtime}/src/lib.c ${grammar}/parser.c ${grammar}/scanner.c)
  set_target_properties(winnow_tree_sitter PROPERTIES UNITY_BUILD OFF C_STANDARD 11)
  set_source_files_properties(${runtime}/src/lib.c PROPERTIES INCLUDE_DIRECTORIES ${runtime}/src)
  target_include_directories(winnow_tree_sitter SYSTEM PUBLIC ${runtime}/include)
  target_compile_definitions(winnow_tree_sitter INTERFACE WINNOW_HAS_TREE_SITTER=1)
  foreach(release IN ITEMS ${runtime_release} ${grammar_release})
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${release}/LICENSE DESTINATION winnow/licenses RENAME ${release}.txt)
  endforeach()
else()
  message(WARNING "Building without tree-sitter: the static check will read Python but not C++ or CUDA. "
                  "To have it, put ${runtime_release}.tar.gz and ${grammar_release}.tar.gz from PyPI into "
                  "${WINNOW_DOWNLOADS} and build again.")
  add_library(winnow_tree_sitter INTERFACE)
  target_compile_definitions(winnow_tree_sitter INTERFACE WINNOW_HAS_TREE_SITTER=0)
endif()
