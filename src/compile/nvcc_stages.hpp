// nvcc parses a source twice, for the host and for the device, one after the other. Its --dryrun prints the
// shell commands that it would run, and from those the two halves can run side by side.
//
// All that ties them is a "module id", which one invents and the other reads. Here both are given one.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace winnow::compile {

// Shell scripts. They come from a candidate's flags, so they are only fit for the compiler's sandbox.
struct NvccStages {
  std::string host;
  std::string device;
  std::string finish;  // After both.
};

// Nothing unless the commands have the usual form, with the module id in that file.
std::optional<NvccStages> split_nvcc_stages(std::string_view dry_run, std::string_view module_id_file);

}  // namespace winnow::compile
