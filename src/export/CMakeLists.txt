winnow_part(export PUBLIC winnow_judge)
winnow_use_mustache(winnow_export)

foreach(template init readme pyproject test)
  winnow_embed(winnow_export export_${template} templates/${template}.mustache)
endforeach()
