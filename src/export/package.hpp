// The files of an exported package, apart from its libraries.
#pragma once

#include "base/installation.hpp"
#include "base/json_fwd.hpp"
#include "export/destination.hpp"
#include "judge/result/evaluation.hpp"

namespace winnow::exporting {

// The module's tensors that are neither trained nor running statistics, such as masks and tables.
std::vector<std::string> buffer_names(const Json& contract);

// When the kernel runs, one condition a line. `contract` is the package's contract.json.
std::vector<std::string> terms_of(const Json& contract);

// All that follows from the contract and the verdict, by its path in the folder of --out. Throws
// MachineError.
Files package_files(const base::Installation& installation, const Json& contract,
                    const judge::Evaluation& evaluation);

}  // namespace winnow::exporting
