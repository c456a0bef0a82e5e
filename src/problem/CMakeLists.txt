winnow_part(problem FOLDERS formats PUBLIC winnow_base)
