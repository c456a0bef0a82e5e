winnow_part(problem PUBLIC winnow_base)
