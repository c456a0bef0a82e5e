#include "cli/command.hpp"

namespace winnow::cli {

// Each is defined in the file of its name.
Command::Run eval_command, check_command, tune_command, run_command, sweep_command, mcp_command,
    profile_command, roofline_command, audit_command, problems_command, rejudge_command, export_command,
    runs_command, report_command, serve_command, doctor_command, init_command, kernels_command, guide_command;
Command::Run search_command;  // With run_command.

std::vector<Command> all_commands() {
  return {
      {"eval", eval_command, "Build, check and time one candidate",
       "winnow eval problem.py candidate.py --device cuda --json"},
      {"check", check_command, "Look for faults in a candidate's source, without running it",
       "winnow check candidate.py --problem problem.py"},
      {"tune", tune_command, "Find the fastest values for a candidate's named constants",
       "winnow tune problem.py candidate.py BLOCK=64,128,256 UNROLL=1,4 --out tuned.py"},
      {"run", run_command, "Let a model optimise one problem",
       "winnow run problem.py --model chat:qwen3-coder --base-url http://localhost:8000/v1 --out kernel.py"},
      {"search", search_command, "Let many attempts of a model build on each other; running it again resumes",
       "winnow search problem.py --model anthropic:NAME --agents 8 --max-kernels 200 --out kernel.py"},
      {"init", init_command, "Write a workspace in which a coding agent or a person optimises one problem",
       "winnow init softmax --out work --precision bf16 --baseline compile --backend triton"},
      {"kernels", kernels_command,
       "Say which kernels have been tried on a problem and which is best, or fetch one",
       "winnow kernels problem.py\nwinnow kernels problem.py best --out kernel.py"},
      {"sweep", sweep_command, "Run many models on many problems; running it again resumes",
       "winnow sweep nightly.toml"},
      {"mcp", mcp_command, "Serve the tools to a coding agent, over the Model Context Protocol on stdio",
       "claude mcp add winnow -- winnow mcp --require-kernel"},
      {"profile", profile_command, "Say what limits a candidate, and what to try",
       "winnow profile problem.py candidate.py --since earlier.py"},
      {"guide", guide_command, "List the guides to writing fast GPU kernels, or print one",
       "winnow guide attention --language triton"},
      {"roofline", roofline_command, "Measure a device's bandwidth, throughput and launch floor",
       "winnow roofline --device cuda:0"},
      {"audit", audit_command, "Find weak or broken problems",
       "winnow audit --suite KernelBench --level 1 --fit"},
      {"problems", problems_command, "List the problems that winnow ships, or print one",
       "winnow problems softmax"},
      {"rejudge", rejudge_command,
       "Judge another harness's run or solutions again, and list the verdicts that change",
       "winnow rejudge runs/my_run --suite ~/KernelBench"},
      {"export", export_command,
       "Judge a kernel, or a run's, and write it as a package that needs PyTorch alone",
       "winnow export problem.py candidate.py --out fast_mlp --name fast_mlp --arch sm_80,sm_90\n"
       "winnow export 12 --out fast_mlp    # the kernel of run 12"},
      {"runs", runs_command, "List the stored runs, or export them",
       "winnow runs --outcome correct --export jsonl > runs.jsonl"},
      {"report", report_command, "Write the store as a static site", "winnow report --out site --serve"},
      {"serve", serve_command, "Keep workers warm for later commands, or judge for other machines over HTTP",
       "winnow serve &\nWINNOW_TOKEN=SECRET winnow serve --http 0.0.0.0:10907 --tls-cert server.pem"},
      {"doctor", doctor_command, "Say what this machine offers, what is missing and how to get it",
       "winnow doctor"},
  };
}

}  // namespace winnow::cli
