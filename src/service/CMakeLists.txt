winnow_part(service PUBLIC winnow_judge winnow_profile winnow_store PRIVATE winnow_device winnow_lint)

winnow_headers(winnow_service valijson valijson/validator.hpp "" https://github.com/tristanpenman/valijson.git v1.0)
target_compile_definitions(winnow_service PRIVATE VALIJSON_USE_EXCEPTIONS=1)
