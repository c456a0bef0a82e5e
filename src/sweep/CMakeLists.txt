winnow_part(sweep PUBLIC winnow_agent PRIVATE winnow_device)

# Only the headers are used, so that the wheel needs no library for it.
winnow_headers(winnow_sweep tomlplusplus toml++/toml.h "" https://github.com/marzer/tomlplusplus.git v3.3.0)
