#pragma once

#include "judge/result/finding.hpp"

namespace winnow::lint {
using judge::Code, judge::Finding, judge::Findings, judge::Severity;
}
