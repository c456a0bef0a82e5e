winnow_part(profile PUBLIC winnow_judge)
