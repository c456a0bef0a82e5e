winnow_part(worker PUBLIC winnow_sandbox)
