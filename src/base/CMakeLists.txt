winnow_part(base PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS} PRIVATE OpenSSL::Crypto)
set_source_files_properties(installation.cpp PROPERTIES COMPILE_DEFINITIONS WINNOW_VERSION="${PROJECT_VERSION}")
