// Headers include this rather than json.hpp, which takes seconds to compile.
#pragma once

#include <nlohmann/json_fwd.hpp>

namespace winnow {
using Json = nlohmann::ordered_json;
}
