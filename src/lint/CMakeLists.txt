winnow_part(lint PUBLIC winnow_base)
