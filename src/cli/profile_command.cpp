#include "base/text.hpp"
#include "cli/jobs.hpp"
#include "cli/judge_arguments.hpp"
#include "cli/problem_argument.hpp"
#include "problem/source_file.hpp"
#include "profile/profiler.hpp"

namespace winnow::cli {
namespace {

class ProfileCommand final : public Command {
 public:
  Help help() const override {
    return {"profile", "Say what limits a candidate, and what to try",
            "winnow profile problem.py candidate.py --since earlier.py"};
  }

  void declare(Arguments& arguments) override {
    files_.declare(arguments);
    arguments.option("--since", earlier_, "An earlier candidate, to show what has changed");
    arguments.flag("--raw", raw_, "Adds Nsight Compute's own output to the JSON");
    arguments.flag("--disassemble", disassemble_,
                   "Lists the machine code instead; the candidate need not be correct");
    arguments.option("--kernel", listing_.kernel, "With --disassemble: only kernels with this in their name");
    declare_judge_arguments(arguments, options_);
  }

  int run(const Context& context) override {
    const auto [problem, candidate] = files_.paths(context);
    Job job{"profile", {problem::read_source(problem), problem::read_source(candidate)}, options_, raw_};
    if (disassemble_) return list_code(context, job);
    if (earlier_) job.sources.insert(job.sources.begin() + 1, problem::read_source(*earlier_));
    return run_and_print(context, std::move(job));
  }

 private:
  int list_code(const Context& context, const Job& job) const {
    judge::Judge judge(context.installation, {.spare_worker = false, .hidden = {".winnow"}});
    const profile::Disassembly code =
        profile::disassemble(judge, job.sources[0], job.sources[1], options_, listing_);
    context.print(to_json(code), render(code));
    return code.failure ? exit_status(*code.failure) : kDone;
  }

  ProblemAndCandidate files_;
  std::optional<std::string> earlier_;
  bool raw_ = false;
  bool disassemble_ = false;
  profile::ListingOptions listing_{.max_bytes = std::size_t{1} << 20};
  judge::Options options_;
};

}  // namespace

JobResult profile_job(judge::Judge& judge, const Job& job, const judge::Progress& progress) {
  JobResult result;
  std::optional<profile::Profile> latest;
  for (std::size_t i = 1; i < job.sources.size(); ++i) {
    const base::Source& candidate = job.sources[i];
    profile::prepare_counters(judge, job.options);
    const judge::Evaluation evaluation = judge.evaluate({job.sources[0]}, candidate, job.options, progress);
    if (!evaluation.correct()) {
      return {to_json(evaluation),
              base::printable(candidate.name) + " is not profiled: " + render(evaluation),
              exit_status(evaluation.verdict)};
    }
    latest = profile::profile_candidate(judge, job.sources[0], candidate, job.options, evaluation,
                                        latest ? &*latest : nullptr, progress);
    result = {to_json(evaluation), render(*latest) + judge::render(evaluation.findings)};
    result.document.update(to_json(*latest));
    result.document["seconds"] = evaluation.seconds + latest->seconds;
    result.document["profile_seconds"] = latest->seconds;
    result.document["ceilings"] = to_json(latest->seen.ceilings);
    if (job.raw) result.document["counters"]["ncu_output"] = latest->seen.ncu_log;
  }
  return result;
}

std::unique_ptr<Command> profile_command() { return std::make_unique<ProfileCommand>(); }

}  // namespace winnow::cli
