find_package(CURL 7.68 REQUIRED)
winnow_part(llm PUBLIC winnow_base PRIVATE winnow_problem CURL::libcurl)
