# What must come from the system. All are looked for first, so that one message names every missing package.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter OPTIONAL_COMPONENTS Development.Module)
find_package(OpenSSL QUIET COMPONENTS Crypto)
find_package(CURL QUIET)
find_package(SQLite3 QUIET)
find_path(SECCOMP_INCLUDE_DIR seccomp.h)

set(missing_debian "")
set(missing_fedora "")
macro(winnow_need found debian fedora)
  if(NOT ${found})
    string(APPEND missing_debian " ${debian}")
    string(APPEND missing_fedora " ${fedora}")
  endif()
endmacro()

set(python python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR})
winnow_need(Python_Development.Module_FOUND ${python}-dev ${python}-devel)
winnow_need(OPENSSL_FOUND libssl-dev openssl-devel)
winnow_need(CURL_FOUND libcurl4-openssl-dev libcurl-devel)
winnow_need(SQLite3_FOUND libsqlite3-dev sqlite-devel)
winnow_need(SECCOMP_INCLUDE_DIR libseccomp-dev libseccomp-devel)

if(missing_debian)
  message(FATAL_ERROR "winnow cannot be built without these libraries. Install them, or use a wheel.\n"
                      "  Debian, Ubuntu: apt install${missing_debian}\n"
                      "  Fedora, RHEL:   dnf install${missing_fedora}\n")
endif()
