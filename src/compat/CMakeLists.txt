winnow_part(compat PUBLIC winnow_service)
