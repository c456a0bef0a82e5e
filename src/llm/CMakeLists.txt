find_package(CURL 7.68 REQUIRED)
winnow_part(llm PUBLIC winnow_base PRIVATE CURL::libcurl)
