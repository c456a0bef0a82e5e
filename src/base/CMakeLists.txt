winnow_part(base PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS} PRIVATE OpenSSL::Crypto)
winnow_headers(winnow_base utfcpp utf8.h utf8cpp https://github.com/nemtrif/utfcpp.git v3.2.3)
set_source_files_properties(installation.cpp PROPERTIES COMPILE_DEFINITIONS WINNOW_VERSION="${PROJECT_VERSION}")
