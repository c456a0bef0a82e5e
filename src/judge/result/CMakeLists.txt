winnow_part(result PUBLIC winnow_compile winnow_measure)
