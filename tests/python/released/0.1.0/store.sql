PRAGMA journal_mode = wal;
PRAGMA application_id = 2003725943;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE calls (
  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  position INTEGER NOT NULL,  -- Within the run.
  turn INTEGER NOT NULL,
  id TEXT NOT NULL DEFAULT '',
  name TEXT NOT NULL DEFAULT '',
  finished INTEGER NOT NULL DEFAULT 0,
  ok INTEGER NOT NULL DEFAULT 0,
  kernel_id TEXT NOT NULL DEFAULT '',
  seconds REAL,
  arguments TEXT NOT NULL DEFAULT '',
  text TEXT NOT NULL DEFAULT '',
  result TEXT,  -- JSON
  PRIMARY KEY (run, position)
);
INSERT INTO "calls" VALUES(1,0,0,'call_0_0','run_correctness',1,0,'k1',0.783529694,'{"kernel_code":"import torch\nfrom torch.utils.cpp_extension import load_inline\n\nSOURCE = \"\"\"\ntorch::Tensor scale(torch::Tensor x, double factor) {\n  x = x.contiguous();\n  auto y = torch::empty_like(x);\n  for (int64_t i = 0; i < x.numel(); ++i) y.data_ptr<float>()[i] = factor * x.data_ptr<float>()[i];\n  return y;\n}\n\"\"\"\nFACTOR = 3\nextension = load_inline(\"scale\", SOURCE, functions=\"scale\")\n\n\nclass ModelNew(torch.nn.Module):\n    def forward(self, x):\n        return extension.scale(x, FACTOR)\n"}','k1: incorrect: 0 of 1 trials passed on cpu (--seed 48278943895000)
error wrong_output: on draw "own" (seed 190443152614971; float32[64, 8]): in output, 512 of 512 elements are wrong.
  First: at [0, 0] got -0.1382463, expected -0.0921642 ± 0.00021
  Worst: at [23, 3] got -9.118107, expected -6.078738 ± 0.00081
  Pattern: all are 1.5 times the expected value.
note loosened: only the problem''s own draws were used
build      fast path, 0.6 s','{"verdict":"incorrect","findings":[{"code":"wrong_output","severity":"error","message":"on draw \"own\" (seed 190443152614971; float32[64, 8]): in output, 512 of 512 elements are wrong.\n  First: at [0, 0] got -0.1382463, expected -0.0921642 ± 0.00021\n  Worst: at [23, 3] got -9.118107, expected -6.078738 ± 0.00081\n  Pattern: all are 1.5 times the expected value.","line":null,"remedy":null},{"code":"loosened","severity":"note","message":"only the problem''s own draws were used","line":null,"remedy":null}],"kernel_share":null,"sol":null,"build":{"path":"fast","cached":false,"seconds":0.584683159,"fallback_reason":null},"timing":null,"trials":{"passed":0,"total":1,"draws":[{"draw":"own","seed":190443152614971,"inputs":"float32[64, 8]","passed":false}]},"errors":{"max_abs":3.0393691062927246,"mean_abs":0.789980583255101,"max_rel":0.500000089188992,"allowance_used":3767.6021551823183},"memory":null,"work":{"bytes":4096,"output_bytes":2048,"matrix_flops":0,"element_operations":512,"dtype":"float32"},"seed":48278943895000,"mode":"train","judged":"forward","ranks":1,"shapes":null,"sizes":[],"comparable":true,"other_shapes":null,"kernelbench":null,"precision":"float32","loosened":true,"sandbox":{"missing":[]},"output":"","environment":{"device":"cpu","device_name":"AMD EPYC","driver":null,"torch":"2.11.0+cu130","winnow":"0.1.0"},"seconds":0.783218091}');
INSERT INTO "calls" VALUES(1,1,1,'call_1_0','submit_kernel',1,1,'k2',0.59412377,'{"kernel_code":"import torch\nfrom torch.utils.cpp_extension import load_inline\n\nSOURCE = \"\"\"\ntorch::Tensor scale(torch::Tensor x, double factor) {\n  x = x.contiguous();\n  auto y = torch::empty_like(x);\n  for (int64_t i = 0; i < x.numel(); ++i) y.data_ptr<float>()[i] = factor * x.data_ptr<float>()[i];\n  return y;\n}\n\"\"\"\nFACTOR = 2\nextension = load_inline(\"scale\", SOURCE, functions=\"scale\")\n\n\nclass ModelNew(torch.nn.Module):\n    def forward(self, x):\n        return extension.scale(x, FACTOR)\n"}','k2: correct: 1 of 1 trials passed on cpu (--seed 102324724590261)
candidate  median 28.8 µs, mean 30.2 µs, std 4.26 µs (45 calls)
reference  median 1.19 ms, mean 1.20 ms, std 26.8 µs (45 calls)
speedup    41.00x (95% interval 39.46 to 42.59) against eager PyTorch: faster
timed on   float32[64, 8]; timer clock, warm cache
judged     the forward pass only, in train mode
error      max abs 0, mean abs 0, max rel 0; 0% of the allowance
memory     2.00 KiB at the peak (reference 2.00 KiB)
kernels    100% of the device time is the candidate''s own
sol        0.063 (the least possible time over the measured one)
build      fast path, cached
note loosened: only the problem''s own draws were used
warning cpu_busy: other work was running on the 2 cores during timing, so the speedup may be off by more than its interval says','{"verdict":"correct","findings":[{"code":"loosened","severity":"note","message":"only the problem''s own draws were used","line":null,"remedy":null},{"code":"cpu_busy","severity":"warning","message":"other work was running on the 2 cores during timing, so the speedup may be off by more than its interval says","line":null,"remedy":null}],"kernel_share":1.0,"sol":0.06296169724940483,"build":{"path":"fast","cached":true,"seconds":0.000911704,"fallback_reason":null},"timing":{"timer":"clock","cache":"warm","baseline":"eager","inputs":"float32[64, 8]","candidate_us":{"mean":30.167177777777777,"median":28.822999999999997,"std":4.259130893466033,"samples":45,"min":22.283,"max":42.282},"reference_us":{"mean":1196.3866222222225,"median":1189.917,"std":26.827660447829583,"samples":45,"min":1155.9260000000002,"max":1256.135},"candidate_kernel_us":{"mean":30.167177777777777,"median":28.822999999999997,"std":4.259130893466033,"samples":45,"min":22.283,"max":42.282},"reference_kernel_us":{"mean":1196.3866222222225,"median":1189.917,"std":26.827660447829583,"samples":45,"min":1155.9260000000002,"max":1256.135},"candidate_host_us":{"mean":30.167177777777777,"median":28.822999999999997,"std":4.259130893466033,"samples":45,"min":22.283,"max":42.282},"reference_host_us":{"mean":1196.3866222222225,"median":1189.917,"std":26.827660447829583,"samples":45,"min":1155.9260000000002,"max":1256.135},"speedup":40.99539213248707,"speedup_ci":[39.464559622184005,42.58560572285376],"outcome":"faster","eager_us":1189.917,"compile_us":null,"candidate_joules":null,"reference_joules":null},"trials":{"passed":1,"total":1,"draws":[{"draw":"own","seed":86206093612737,"inputs":"float32[64, 8]","passed":true}]},"errors":{"max_abs":0.0,"mean_abs":0.0,"max_rel":0.0,"allowance_used":0.0},"memory":{"candidate_bytes":2048,"reference_bytes":2048,"method":"the tensors that operators return"},"work":{"bytes":4096,"output_bytes":2048,"matrix_flops":0,"element_operations":512,"dtype":"float32"},"seed":102324724590261,"mode":"train","judged":"forward","ranks":1,"shapes":null,"sizes":[],"comparable":true,"other_shapes":null,"kernelbench":null,"precision":"float32","loosened":true,"sandbox":{"missing":[]},"output":"","environment":{"device":"cpu","device_name":"AMD EPYC","driver":null,"torch":"2.11.0+cu130","winnow":"0.1.0"},"seconds":0.593626491}');
INSERT INTO "calls" VALUES(2,0,0,'call_0_0','run_correctness',1,0,'k1',0.312966784,'{"kernel_code":"import torch\nfrom torch.utils.cpp_extension import load_inline\n\nSOURCE = \"\"\"\ntorch::Tensor scale(torch::Tensor x, double factor) {\n  x = x.contiguous();\n  auto y = torch::empty_like(x);\n  for (int64_t i = 0; i < x.numel(); ++i) y.data_ptr<float>()[i] = factor * x.data_ptr<float>()[i];\n  return y;\n}\n\"\"\"\nFACTOR = 3\nextension = load_inline(\"scale\", SOURCE, functions=\"scale\")\n\n\nclass ModelNew(torch.nn.Module):\n    def forward(self, x):\n        return extension.scale(x, FACTOR)\n"}','k1: incorrect: 0 of 1 trials passed on cpu (--seed 125174065326869)
error wrong_output: on draw "own" (seed 88858398779079; float32[64, 8]): in output, 512 of 512 elements are wrong.
  First: at [0, 0] got 2.453166, expected 1.635444 ± 0.00037
  Worst: at [25, 6] got -9.495396, expected -6.330264 ± 0.00084
  Pattern: all are 1.5 times the expected value.
note loosened: only the problem''s own draws were used
build      fast path, cached','{"verdict":"incorrect","findings":[{"code":"wrong_output","severity":"error","message":"on draw \"own\" (seed 88858398779079; float32[64, 8]): in output, 512 of 512 elements are wrong.\n  First: at [0, 0] got 2.453166, expected 1.635444 ± 0.00037\n  Worst: at [25, 6] got -9.495396, expected -6.330264 ± 0.00084\n  Pattern: all are 1.5 times the expected value.","line":null,"remedy":null},{"code":"loosened","severity":"note","message":"only the problem''s own draws were used","line":null,"remedy":null}],"kernel_share":null,"sol":null,"build":{"path":"fast","cached":true,"seconds":0.01428194,"fallback_reason":null},"timing":null,"trials":{"passed":0,"total":1,"draws":[{"draw":"own","seed":88858398779079,"inputs":"float32[64, 8]","passed":false}]},"errors":{"max_abs":3.1651320457458496,"mean_abs":0.8126500499256508,"max_rel":0.5000000889102432,"allowance_used":3783.8431128270736},"memory":null,"work":{"bytes":4096,"output_bytes":2048,"matrix_flops":0,"element_operations":512,"dtype":"float32"},"seed":125174065326869,"mode":"train","judged":"forward","ranks":1,"shapes":null,"sizes":[],"comparable":true,"other_shapes":null,"kernelbench":null,"precision":"float32","loosened":true,"sandbox":{"missing":[]},"output":"","environment":{"device":"cpu","device_name":"AMD EPYC","driver":null,"torch":"2.11.0+cu130","winnow":"0.1.0"},"seconds":0.312565999}');
INSERT INTO "calls" VALUES(2,1,1,'call_1_0','submit_kernel',1,1,'k2',0.636245412,'{"kernel_code":"import torch\nfrom torch.utils.cpp_extension import load_inline\n\nSOURCE = \"\"\"\ntorch::Tensor scale(torch::Tensor x, double factor) {\n  x = x.contiguous();\n  auto y = torch::empty_like(x);\n  for (int64_t i = 0; i < x.numel(); ++i) y.data_ptr<float>()[i] = factor * x.data_ptr<float>()[i];\n  return y;\n}\n\"\"\"\nFACTOR = 2\nextension = load_inline(\"scale\", SOURCE, functions=\"scale\")\n\n\nclass ModelNew(torch.nn.Module):\n    def forward(self, x):\n        return extension.scale(x, FACTOR)\n"}','k2: correct: 1 of 1 trials passed on cpu (--seed 25272635672259)
candidate  median 29.7 µs, mean 31.2 µs, std 14.3 µs (40 calls)
reference  median 1.23 ms, mean 1.23 ms, std 32.2 µs (40 calls)
speedup    42.01x (95% interval 34.82 to 50.68) against eager PyTorch: faster
timed on   float32[64, 8]; timer clock, warm cache
judged     the forward pass only, in train mode
error      max abs 0, mean abs 0, max rel 0; 0% of the allowance
memory     2.00 KiB at the peak (reference 2.00 KiB)
kernels    100% of the device time is the candidate''s own
sol        0.061 (the least possible time over the measured one)
build      fast path, cached
note loosened: only the problem''s own draws were used
warning cpu_busy: other work was running on the 2 cores during timing, so the speedup may be off by more than its interval says','{"verdict":"correct","findings":[{"code":"loosened","severity":"note","message":"only the problem''s own draws were used","line":null,"remedy":null},{"code":"cpu_busy","severity":"warning","message":"other work was running on the 2 cores during timing, so the speedup may be off by more than its interval says","line":null,"remedy":null}],"kernel_share":1.0,"sol":0.06115503209218673,"build":{"path":"fast","cached":true,"seconds":0.000903331,"fallback_reason":null},"timing":{"timer":"clock","cache":"warm","baseline":"eager","inputs":"float32[64, 8]","candidate_us":{"mean":31.210424999999997,"median":29.674500000000002,"std":14.323605939931321,"samples":40,"min":16.945,"max":97.705},"reference_us":{"mean":1231.28505,"median":1226.701,"std":32.172439756643755,"samples":40,"min":1183.578,"max":1329.003},"candidate_kernel_us":{"mean":31.210424999999997,"median":29.674500000000002,"std":14.323605939931321,"samples":40,"min":16.945,"max":97.705},"reference_kernel_us":{"mean":1231.28505,"median":1226.701,"std":32.172439756643755,"samples":40,"min":1183.578,"max":1329.003},"candidate_host_us":{"mean":31.210424999999997,"median":29.674500000000002,"std":14.323605939931321,"samples":40,"min":16.945,"max":97.705},"reference_host_us":{"mean":1231.28505,"median":1226.701,"std":32.172439756643755,"samples":40,"min":1183.578,"max":1329.003},"speedup":42.00704701938804,"speedup_ci":[34.81977477450491,50.67786942094509],"outcome":"faster","eager_us":1226.701,"compile_us":null,"candidate_joules":null,"reference_joules":null},"trials":{"passed":1,"total":1,"draws":[{"draw":"own","seed":246573322936731,"inputs":"float32[64, 8]","passed":true}]},"errors":{"max_abs":0.0,"mean_abs":0.0,"max_rel":0.0,"allowance_used":0.0},"memory":{"candidate_bytes":2048,"reference_bytes":2048,"method":"the tensors that operators return"},"work":{"bytes":4096,"output_bytes":2048,"matrix_flops":0,"element_operations":512,"dtype":"float32"},"seed":25272635672259,"mode":"train","judged":"forward","ranks":1,"shapes":null,"sizes":[],"comparable":true,"other_shapes":null,"kernelbench":null,"precision":"float32","loosened":true,"sandbox":{"missing":[]},"output":"","environment":{"device":"cpu","device_name":"AMD EPYC","driver":null,"torch":"2.11.0+cu130","winnow":"0.1.0"},"seconds":0.635796064}');
INSERT INTO "calls" VALUES(3,0,0,'call_0_0','run_correctness',1,0,'k1',0.328501392,'{"kernel_code":"import torch\nfrom torch.utils.cpp_extension import load_inline\n\nSOURCE = \"\"\"\ntorch::Tensor scale(torch::Tensor x, double factor) {\n  x = x.contiguous();\n  auto y = torch::empty_like(x);\n  for (int64_t i = 0; i < x.numel(); ++i) y.data_ptr<float>()[i] = factor * x.data_ptr<float>()[i];\n  return y;\n}\n\"\"\"\nFACTOR = 3\nextension = load_inline(\"scale\", SOURCE, functions=\"scale\")\n\n\nclass ModelNew(torch.nn.Module):\n    def forward(self, x):\n        return extension.scale(x, FACTOR)\n"}','k1: incorrect: 0 of 1 trials passed on cpu (--seed 140297309890575)
error wrong_output: on draw "own" (seed 153372512376424; float32[64, 8]): in output, 512 of 512 elements are wrong.
  First: at [0, 0] got -1.509613, expected -1.006409 ± 0.0003
  Worst: at [45, 7] got 11.94124, expected 7.960825 ± 0.001
  Pattern: all are 1.5 times the expected value.
note loosened: only the problem''s own draws were used
build      fast path, cached','{"verdict":"incorrect","findings":[{"code":"wrong_output","severity":"error","message":"on draw \"own\" (seed 153372512376424; float32[64, 8]): in output, 512 of 512 elements are wrong.\n  First: at [0, 0] got -1.509613, expected -1.006409 ± 0.0003\n  Worst: at [45, 7] got 11.94124, expected 7.960825 ± 0.001\n  Pattern: all are 1.5 times the expected value.","line":null,"remedy":null},{"code":"loosened","severity":"note","message":"only the problem''s own draws were used","line":null,"remedy":null}],"kernel_share":null,"sol":null,"build":{"path":"fast","cached":true,"seconds":0.019169035,"fallback_reason":null},"timing":null,"trials":{"passed":0,"total":1,"draws":[{"draw":"own","seed":153372512376424,"inputs":"float32[64, 8]","passed":false}]},"errors":{"max_abs":3.980412483215332,"mean_abs":0.8106009633838767,"max_rel":0.5000000873994928,"allowance_used":3979.2670399193416},"memory":null,"work":{"bytes":4096,"output_bytes":2048,"matrix_flops":0,"element_operations":512,"dtype":"float32"},"seed":140297309890575,"mode":"train","judged":"forward","ranks":1,"shapes":null,"sizes":[],"comparable":true,"other_shapes":null,"kernelbench":null,"precision":"float32","loosened":true,"sandbox":{"missing":[]},"output":"","environment":{"device":"cpu","device_name":"AMD EPYC","driver":null,"torch":"2.11.0+cu130","winnow":"0.1.0"},"seconds":0.328134939}');
CREATE TABLE kernels (
  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  position INTEGER NOT NULL,
  id TEXT NOT NULL DEFAULT '',
  turn INTEGER NOT NULL DEFAULT 0,
  evaluation TEXT,  -- JSON
  code TEXT NOT NULL DEFAULT '',
  PRIMARY KEY (run, position)
);
INSERT INTO "kernels" VALUES(1,0,'k1',0,'{"verdict":"incorrect","findings":[{"code":"wrong_output","severity":"error","message":"on draw \"own\" (seed 190443152614971; float32[64, 8]): in output, 512 of 512 elements are wrong.\n  First: at [0, 0] got -0.1382463, expected -0.0921642 ± 0.00021\n  Worst: at [23, 3] got -9.118107, expected -6.078738 ± 0.00081\n  Pattern: all are 1.5 times the expected value.","line":null,"remedy":null},{"code":"loosened","severity":"note","message":"only the problem''s own draws were used","line":null,"remedy":null}],"kernel_share":null,"sol":null,"build":{"path":"fast","cached":false,"seconds":0.584683159,"fallback_reason":null},"timing":null,"trials":{"passed":0,"total":1,"draws":[{"draw":"own","seed":190443152614971,"inputs":"float32[64, 8]","passed":false}]},"errors":{"max_abs":3.0393691062927246,"mean_abs":0.789980583255101,"max_rel":0.500000089188992,"allowance_used":3767.6021551823183},"memory":null,"work":{"bytes":4096,"output_bytes":2048,"matrix_flops":0,"element_operations":512,"dtype":"float32"},"seed":48278943895000,"mode":"train","judged":"forward","ranks":1,"shapes":null,"sizes":[],"comparable":true,"other_shapes":null,"kernelbench":null,"precision":"float32","loosened":true,"sandbox":{"missing":[]},"output":"","environment":{"device":"cpu","device_name":"AMD EPYC","driver":null,"torch":"2.11.0+cu130","winnow":"0.1.0"},"seconds":0.783218091}','import torch
from torch.utils.cpp_extension import load_inline

SOURCE = """
torch::Tensor scale(torch::Tensor x, double factor) {
  x = x.contiguous();
  auto y = torch::empty_like(x);
  for (int64_t i = 0; i < x.numel(); ++i) y.data_ptr<float>()[i] = factor * x.data_ptr<float>()[i];
  return y;
}
"""
FACTOR = 3
extension = load_inline("scale", SOURCE, functions="scale")


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return extension.scale(x, FACTOR)
');
INSERT INTO "kernels" VALUES(1,1,'k2',1,'{"verdict":"correct","findings":[{"code":"loosened","severity":"note","message":"only the problem''s own draws were used","line":null,"remedy":null},{"code":"cpu_busy","severity":"warning","message":"other work was running on the 2 cores during timing, so the speedup may be off by more than its interval says","line":null,"remedy":null}],"kernel_share":1.0,"sol":0.06296169724940483,"build":{"path":"fast","cached":true,"seconds":0.000911704,"fallback_reason":null},"timing":{"timer":"clock","cache":"warm","baseline":"eager","inputs":"float32[64, 8]","candidate_us":{"mean":30.167177777777777,"median":28.822999999999997,"std":4.259130893466033,"samples":45,"min":22.283,"max":42.282},"reference_us":{"mean":1196.3866222222225,"median":1189.917,"std":26.827660447829583,"samples":45,"min":1155.9260000000002,"max":1256.135},"candidate_kernel_us":{"mean":30.167177777777777,"median":28.822999999999997,"std":4.259130893466033,"samples":45,"min":22.283,"max":42.282},"reference_kernel_us":{"mean":1196.3866222222225,"median":1189.917,"std":26.827660447829583,"samples":45,"min":1155.9260000000002,"max":1256.135},"candidate_host_us":{"mean":30.167177777777777,"median":28.822999999999997,"std":4.259130893466033,"samples":45,"min":22.283,"max":42.282},"reference_host_us":{"mean":1196.3866222222225,"median":1189.917,"std":26.827660447829583,"samples":45,"min":1155.9260000000002,"max":1256.135},"speedup":40.99539213248707,"speedup_ci":[39.464559622184005,42.58560572285376],"outcome":"faster","eager_us":1189.917,"compile_us":null,"candidate_joules":null,"reference_joules":null},"trials":{"passed":1,"total":1,"draws":[{"draw":"own","seed":86206093612737,"inputs":"float32[64, 8]","passed":true}]},"errors":{"max_abs":0.0,"mean_abs":0.0,"max_rel":0.0,"allowance_used":0.0},"memory":{"candidate_bytes":2048,"reference_bytes":2048,"method":"the tensors that operators return"},"work":{"bytes":4096,"output_bytes":2048,"matrix_flops":0,"element_operations":512,"dtype":"float32"},"seed":102324724590261,"mode":"train","judged":"forward","ranks":1,"shapes":null,"sizes":[],"comparable":true,"other_shapes":null,"kernelbench":null,"precision":"float32","loosened":true,"sandbox":{"missing":[]},"output":"","environment":{"device":"cpu","device_name":"AMD EPYC","driver":null,"torch":"2.11.0+cu130","winnow":"0.1.0"},"seconds":0.593626491}','import torch
from torch.utils.cpp_extension import load_inline

SOURCE = """
torch::Tensor scale(torch::Tensor x, double factor) {
  x = x.contiguous();
  auto y = torch::empty_like(x);
  for (int64_t i = 0; i < x.numel(); ++i) y.data_ptr<float>()[i] = factor * x.data_ptr<float>()[i];
  return y;
}
"""
FACTOR = 2
extension = load_inline("scale", SOURCE, functions="scale")


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return extension.scale(x, FACTOR)
');
INSERT INTO "kernels" VALUES(2,0,'k1',0,'{"verdict":"incorrect","findings":[{"code":"wrong_output","severity":"error","message":"on draw \"own\" (seed 88858398779079; float32[64, 8]): in output, 512 of 512 elements are wrong.\n  First: at [0, 0] got 2.453166, expected 1.635444 ± 0.00037\n  Worst: at [25, 6] got -9.495396, expected -6.330264 ± 0.00084\n  Pattern: all are 1.5 times the expected value.","line":null,"remedy":null},{"code":"loosened","severity":"note","message":"only the problem''s own draws were used","line":null,"remedy":null}],"kernel_share":null,"sol":null,"build":{"path":"fast","cached":true,"seconds":0.01428194,"fallback_reason":null},"timing":null,"trials":{"passed":0,"total":1,"draws":[{"draw":"own","seed":88858398779079,"inputs":"float32[64, 8]","passed":false}]},"errors":{"max_abs":3.1651320457458496,"mean_abs":0.8126500499256508,"max_rel":0.5000000889102432,"allowance_used":3783.8431128270736},"memory":null,"work":{"bytes":4096,"output_bytes":2048,"matrix_flops":0,"element_operations":512,"dtype":"float32"},"seed":125174065326869,"mode":"train","judged":"forward","ranks":1,"shapes":null,"sizes":[],"comparable":true,"other_shapes":null,"kernelbench":null,"precision":"float32","loosened":true,"sandbox":{"missing":[]},"output":"","environment":{"device":"cpu","device_name":"AMD EPYC","driver":null,"torch":"2.11.0+cu130","winnow":"0.1.0"},"seconds":0.312565999}','import torch
from torch.utils.cpp_extension import load_inline

SOURCE = """
torch::Tensor scale(torch::Tensor x, double factor) {
  x = x.contiguous();
  auto y = torch::empty_like(x);
  for (int64_t i = 0; i < x.numel(); ++i) y.data_ptr<float>()[i] = factor * x.data_ptr<float>()[i];
  return y;
}
"""
FACTOR = 3
extension = load_inline("scale", SOURCE, functions="scale")


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return extension.scale(x, FACTOR)
');
INSERT INTO "kernels" VALUES(2,1,'k2',1,'{"verdict":"correct","findings":[{"code":"loosened","severity":"note","message":"only the problem''s own draws were used","line":null,"remedy":null},{"code":"cpu_busy","severity":"warning","message":"other work was running on the 2 cores during timing, so the speedup may be off by more than its interval says","line":null,"remedy":null}],"kernel_share":1.0,"sol":0.06115503209218673,"build":{"path":"fast","cached":true,"seconds":0.000903331,"fallback_reason":null},"timing":{"timer":"clock","cache":"warm","baseline":"eager","inputs":"float32[64, 8]","candidate_us":{"mean":31.210424999999997,"median":29.674500000000002,"std":14.323605939931321,"samples":40,"min":16.945,"max":97.705},"reference_us":{"mean":1231.28505,"median":1226.701,"std":32.172439756643755,"samples":40,"min":1183.578,"max":1329.003},"candidate_kernel_us":{"mean":31.210424999999997,"median":29.674500000000002,"std":14.323605939931321,"samples":40,"min":16.945,"max":97.705},"reference_kernel_us":{"mean":1231.28505,"median":1226.701,"std":32.172439756643755,"samples":40,"min":1183.578,"max":1329.003},"candidate_host_us":{"mean":31.210424999999997,"median":29.674500000000002,"std":14.323605939931321,"samples":40,"min":16.945,"max":97.705},"reference_host_us":{"mean":1231.28505,"median":1226.701,"std":32.172439756643755,"samples":40,"min":1183.578,"max":1329.003},"speedup":42.00704701938804,"speedup_ci":[34.81977477450491,50.67786942094509],"outcome":"faster","eager_us":1226.701,"compile_us":null,"candidate_joules":null,"reference_joules":null},"trials":{"passed":1,"total":1,"draws":[{"draw":"own","seed":246573322936731,"inputs":"float32[64, 8]","passed":true}]},"errors":{"max_abs":0.0,"mean_abs":0.0,"max_rel":0.0,"allowance_used":0.0},"memory":{"candidate_bytes":2048,"reference_bytes":2048,"method":"the tensors that operators return"},"work":{"bytes":4096,"output_bytes":2048,"matrix_flops":0,"element_operations":512,"dtype":"float32"},"seed":25272635672259,"mode":"train","judged":"forward","ranks":1,"shapes":null,"sizes":[],"comparable":true,"other_shapes":null,"kernelbench":null,"precision":"float32","loosened":true,"sandbox":{"missing":[]},"output":"","environment":{"device":"cpu","device_name":"AMD EPYC","driver":null,"torch":"2.11.0+cu130","winnow":"0.1.0"},"seconds":0.635796064}','import torch
from torch.utils.cpp_extension import load_inline

SOURCE = """
torch::Tensor scale(torch::Tensor x, double factor) {
  x = x.contiguous();
  auto y = torch::empty_like(x);
  for (int64_t i = 0; i < x.numel(); ++i) y.data_ptr<float>()[i] = factor * x.data_ptr<float>()[i];
  return y;
}
"""
FACTOR = 2
extension = load_inline("scale", SOURCE, functions="scale")


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return extension.scale(x, FACTOR)
');
INSERT INTO "kernels" VALUES(3,0,'k1',0,'{"verdict":"incorrect","findings":[{"code":"wrong_output","severity":"error","message":"on draw \"own\" (seed 153372512376424; float32[64, 8]): in output, 512 of 512 elements are wrong.\n  First: at [0, 0] got -1.509613, expected -1.006409 ± 0.0003\n  Worst: at [45, 7] got 11.94124, expected 7.960825 ± 0.001\n  Pattern: all are 1.5 times the expected value.","line":null,"remedy":null},{"code":"loosened","severity":"note","message":"only the problem''s own draws were used","line":null,"remedy":null}],"kernel_share":null,"sol":null,"build":{"path":"fast","cached":true,"seconds":0.019169035,"fallback_reason":null},"timing":null,"trials":{"passed":0,"total":1,"draws":[{"draw":"own","seed":153372512376424,"inputs":"float32[64, 8]","passed":false}]},"errors":{"max_abs":3.980412483215332,"mean_abs":0.8106009633838767,"max_rel":0.5000000873994928,"allowance_used":3979.2670399193416},"memory":null,"work":{"bytes":4096,"output_bytes":2048,"matrix_flops":0,"element_operations":512,"dtype":"float32"},"seed":140297309890575,"mode":"train","judged":"forward","ranks":1,"shapes":null,"sizes":[],"comparable":true,"other_shapes":null,"kernelbench":null,"precision":"float32","loosened":true,"sandbox":{"missing":[]},"output":"","environment":{"device":"cpu","device_name":"AMD EPYC","driver":null,"torch":"2.11.0+cu130","winnow":"0.1.0"},"seconds":0.328134939}','import torch
from torch.utils.cpp_extension import load_inline

SOURCE = """
torch::Tensor scale(torch::Tensor x, double factor) {
  x = x.contiguous();
  auto y = torch::empty_like(x);
  for (int64_t i = 0; i < x.numel(); ++i) y.data_ptr<float>()[i] = factor * x.data_ptr<float>()[i];
  return y;
}
"""
FACTOR = 3
extension = load_inline("scale", SOURCE, functions="scale")


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return extension.scale(x, FACTOR)
');
CREATE TABLE runs (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  stamp INTEGER NOT NULL DEFAULT 0,  -- Random, and new with every save.
  name TEXT NOT NULL DEFAULT '',
  cell TEXT NOT NULL DEFAULT '',
  problem TEXT NOT NULL DEFAULT '',
  problem_path TEXT NOT NULL DEFAULT '',
  level INTEGER,
  variant TEXT,
  model TEXT NOT NULL DEFAULT '',
  scripted INTEGER NOT NULL DEFAULT 0,
  backend TEXT NOT NULL DEFAULT '',
  precision TEXT NOT NULL DEFAULT '',
  max_turns INTEGER NOT NULL DEFAULT 0,
  started TEXT NOT NULL DEFAULT '',
  seconds REAL,
  truncated INTEGER NOT NULL DEFAULT 0,
  finished INTEGER NOT NULL DEFAULT 0,
  ending TEXT NOT NULL DEFAULT '',
  error TEXT NOT NULL DEFAULT '',
  outcome TEXT NOT NULL DEFAULT 'no_kernel',
  auto_submitted INTEGER NOT NULL DEFAULT 0,
  evaluation TEXT,  -- JSON
  kernel_code TEXT NOT NULL DEFAULT '',
  settings TEXT,     -- JSON
  profile TEXT,      -- JSON
  stock_check TEXT,  -- JSON
  problem_source TEXT NOT NULL DEFAULT '',
  system_prompt TEXT NOT NULL DEFAULT '',
  first_prompt TEXT NOT NULL DEFAULT ''
);
INSERT INTO "runs" VALUES(1,5526594336153252908,'first','','1_Twice','KernelBench/level1/1_Twice.py',1,NULL,'replay:script.json',1,'cpp','default',15,'2026-12-26T09:00:36Z',5.440899168,0,1,'submitted','','correct',0,'{"verdict":"correct","findings":[{"code":"loosened","severity":"note","message":"only the problem''s own draws were used","line":null,"remedy":null},{"code":"cpu_busy","severity":"warning","message":"other work was running on the 2 cores during timing, so the speedup may be off by more than its interval says","line":null,"remedy":null}],"kernel_share":1.0,"sol":0.06296169724940483,"build":{"path":"fast","cached":true,"seconds":0.000911704,"fallback_reason":null},"timing":{"timer":"clock","cache":"warm","baseline":"eager","inputs":"float32[64, 8]","candidate_us":{"mean":30.167177777777777,"median":28.822999999999997,"std":4.259130893466033,"samples":45,"min":22.283,"max":42.282},"reference_us":{"mean":1196.3866222222225,"median":1189.917,"std":26.827660447829583,"samples":45,"min":1155.9260000000002,"max":1256.135},"candidate_kernel_us":{"mean":30.167177777777777,"median":28.822999999999997,"std":4.259130893466033,"samples":45,"min":22.283,"max":42.282},"reference_kernel_us":{"mean":1196.3866222222225,"median":1189.917,"std":26.827660447829583,"samples":45,"min":1155.9260000000002,"max":1256.135},"candidate_host_us":{"mean":30.167177777777777,"median":28.822999999999997,"std":4.259130893466033,"samples":45,"min":22.283,"max":42.282},"reference_host_us":{"mean":1196.3866222222225,"median":1189.917,"std":26.827660447829583,"samples":45,"min":1155.9260000000002,"max":1256.135},"speedup":40.99539213248707,"speedup_ci":[39.464559622184005,42.58560572285376],"outcome":"faster","eager_us":1189.917,"compile_us":null,"candidate_joules":null,"reference_joules":null},"trials":{"passed":1,"total":1,"draws":[{"draw":"own","seed":86206093612737,"inputs":"float32[64, 8]","passed":true}]},"errors":{"max_abs":0.0,"mean_abs":0.0,"max_rel":0.0,"allowance_used":0.0},"memory":{"candidate_bytes":2048,"reference_bytes":2048,"method":"the tensors that operators return"},"work":{"bytes":4096,"output_bytes":2048,"matrix_flops":0,"element_operations":512,"dtype":"float32"},"seed":102324724590261,"mode":"train","judged":"forward","ranks":1,"shapes":null,"sizes":[],"comparable":true,"other_shapes":null,"kernelbench":null,"precision":"float32","loosened":true,"sandbox":{"missing":[]},"output":"","environment":{"device":"cpu","device_name":"AMD EPYC","driver":null,"torch":"2.11.0+cu130","winnow":"0.1.0"},"seconds":0.593626491}','import torch
from torch.utils.cpp_extension import load_inline

SOURCE = """
torch::Tensor scale(torch::Tensor x, double factor) {
  x = x.contiguous();
  auto y = torch::empty_like(x);
  for (int64_t i = 0; i < x.numel(); ++i) y.data_ptr<float>()[i] = factor * x.data_ptr<float>()[i];
  return y;
}
"""
FACTOR = 2
extension = load_inline("scale", SOURCE, functions="scale")


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return extension.scale(x, FACTOR)
','{"problem_folder":"@PROJECT@/KernelBench/level1","model":{"model":"replay:@PROJECT@/script.json","base_url":"","api_key_env":"","reasoning_effort":"","thinking_budget":null,"temperature":null,"max_output_tokens":null,"stream":true,"request_timeout":600.0,"retries":8,"requests_per_minute":null,"tokens_per_minute":null,"price_input":null,"price_output":null,"price_cached":null,"price_cache_write":null},"judge":{"device":"cpu","seed":null,"precision":"default","build":"auto","timeout":120.0,"trials":1,"strict":false,"require_kernel":true,"min_kernel_share":null,"tolerance":null,"draws":"own","sanitize":false,"require_sandbox":false,"warm_cache":false,"baseline":"eager","energy":false,"allow_read":[],"set":[],"fit":false,"fit_mb":null,"vary_shapes":false,"ranks":1,"mode":"auto","backward":false,"protocol":"winnow","timer":"auto","timed_calls":null,"timeout_scale":0.0},"agent":{"max_turns":15,"max_tool_calls":null,"max_tokens":null,"max_seconds":null,"warn_turns":2,"tools":[],"hide_speedup":false,"single_turn":false,"auto_submit":true,"resubmit":true,"stock_check":false,"context_tokens":null,"max_result_bytes":20000,"backend":"","prompts":"","start_from":""}}','{"bound":"compute","evidence":"the 4.00 KiB that must move go at 0% of the measured 118 GB/s, so the time goes into instructions","sol":0.06296169724940483,"time_us":28.822999999999997,"least_us":1.8147449998195953,"noise_us":2.8823,"floors":{"launch_us":1.8147449998195953,"memory_us":0.03469873046875,"compute_us":0.01805015754701919,"bytes":4096.0,"operations":512.0,"overcounted":false},"method":"median of 45 calls, timer clock, warm cache; ceilings measured on AMD EPYC; bytes and operations counted from the reference","counters":{"available":false,"reason":"winnow reads hardware counters only on a GPU"},"roofline":{"bandwidth_gb_s":118.04466459338897,"peak_gflops":28.36540338588634,"ridge":0.24029382000103483,"intensity":0.125,"achieved_gflops":0.01776359157617181,"achieved_gb_s":0.14210873260937448},"launches":1,"gaps_us":0.0,"kernels":[{"name":"scale","kind":"kernel","own":true,"calls":1,"time_us":28.822999999999997,"share":1.0,"line":5}],"stalls":null,"busy_threads":1.0,"remarks":"The code is not optimised: extra_cflags has no -O3.","hints":[{"code":"optimise","message":"Add -O3 to extra_cflags: the code was compiled without optimisation.","gain":9.999999999999996,"line":null}],"change":null,"seconds":0.230604386}',NULL,'import time

import torch

rows = 64


class Model(torch.nn.Module):
    def forward(self, x):
        time.sleep(0.001)
        return x * 2


def get_inputs():
    return [torch.randn(rows, 8)]


def get_init_inputs():
    return []
','You are an expert in high-performance kernels. You are given a PyTorch module, and you rewrite it with custom kernels so that it gives the same results in less time. Being right comes first: a wrong kernel gets no speedup.


You work through tools, and each of your replies is one turn. A turn may have several calls, which run in order.

- Every kernel that you send gets an id: k1, k2 and so on. Never send the same source twice. Pass `kernel_id`, with `edits` for a small change.
- `run_correctness` builds, checks and times in one call. Get a simple kernel right first, then make it faster.
- `profile_kernel` names what limits a right kernel. When it says that little is left to gain, submit.
- To try block sizes or unrolling, make them named constants and call `tune_kernel` once.
- End with `submit_kernel` on your fastest right kernel. If it is rejected, you may fix it and submit again.','# The reference

```python
import time

import torch

rows = 64


class Model(torch.nn.Module):
    def forward(self, x):
        time.sleep(0.001)
        return x * 2


def get_inputs():
    return [torch.randn(rows, 8)]


def get_init_inputs():
    return []
```


# The task

Write one self-contained Python file that defines `class ModelNew(torch.nn.Module)`. Its constructor and its `forward` take the same arguments as those of `Model`. Give parameters and buffers the same names, and create them in the same order.

The device is AMD EPYC, x86_64 (sse4_2, avx2, fma, f16c, avx512f, avx512_bf16).

The arguments of `forward` are on that device, with these dtypes and sizes. `a..b` is the range over which a size was seen to vary:

- float32[64, 8]


Time is measured on float32[64, 8], which gives:

- float32[64, 8]

Write C++ for the CPU, and build it with `load_inline`, in this form:

```python
import torch
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <torch/extension.h>

torch::Tensor twice(torch::Tensor x) {
  auto y = torch::empty_like(x);
  const float* in = x.data_ptr<float>();
  float* out = y.data_ptr<float>();
  const int64_t n = x.numel();
  for (int64_t i = 0; i < n; ++i) out[i] = 2 * in[i];
  return y;
}
"""

extension = load_inline(name="twice", cpp_sources=SOURCE, functions=["twice"], extra_cflags=["-O3"])


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return extension.twice(x.contiguous())
```


# The verdict

- Outputs are compared with the reference''s on many draws of `get_inputs()`, so handle every size that it can give.
- Floats may be about as inexact as the reference is against float64, but lower precision than the reference''s will fail. Shapes, dtypes, integers, booleans and the places of NaN and infinities must match exactly.
- Leave the inputs as the reference leaves them, and write nothing outside your own tensors.






- The work must be done by your own kernel. A file that only calls PyTorch''s operators is rejected.
- Timed calls are checked too, and get varying inputs. Do not keep results from one call for the next.

- The time is that of one call of `forward`, Python included.

You have 15 turns. If they run out, your fastest verified kernel is submitted for you.');
INSERT INTO "runs" VALUES(2,8994028433547991290,'night','scripted | KernelBench/level1/1_Twice.py | 1','1_Twice','@PROJECT@/KernelBench/level1/1_Twice.py',1,NULL,'scripted',1,'cpp','default',15,'2026-12-26T09:00:42Z',4.941756981,0,1,'submitted','','correct',0,'{"verdict":"correct","findings":[{"code":"loosened","severity":"note","message":"only the problem''s own draws were used","line":null,"remedy":null},{"code":"cpu_busy","severity":"warning","message":"other work was running on the 2 cores during timing, so the speedup may be off by more than its interval says","line":null,"remedy":null}],"kernel_share":1.0,"sol":0.06115503209218673,"build":{"path":"fast","cached":true,"seconds":0.000903331,"fallback_reason":null},"timing":{"timer":"clock","cache":"warm","baseline":"eager","inputs":"float32[64, 8]","candidate_us":{"mean":31.210424999999997,"median":29.674500000000002,"std":14.323605939931321,"samples":40,"min":16.945,"max":97.705},"reference_us":{"mean":1231.28505,"median":1226.701,"std":32.172439756643755,"samples":40,"min":1183.578,"max":1329.003},"candidate_kernel_us":{"mean":31.210424999999997,"median":29.674500000000002,"std":14.323605939931321,"samples":40,"min":16.945,"max":97.705},"reference_kernel_us":{"mean":1231.28505,"median":1226.701,"std":32.172439756643755,"samples":40,"min":1183.578,"max":1329.003},"candidate_host_us":{"mean":31.210424999999997,"median":29.674500000000002,"std":14.323605939931321,"samples":40,"min":16.945,"max":97.705},"reference_host_us":{"mean":1231.28505,"median":1226.701,"std":32.172439756643755,"samples":40,"min":1183.578,"max":1329.003},"speedup":42.00704701938804,"speedup_ci":[34.81977477450491,50.67786942094509],"outcome":"faster","eager_us":1226.701,"compile_us":null,"candidate_joules":null,"reference_joules":null},"trials":{"passed":1,"total":1,"draws":[{"draw":"own","seed":246573322936731,"inputs":"float32[64, 8]","passed":true}]},"errors":{"max_abs":0.0,"mean_abs":0.0,"max_rel":0.0,"allowance_used":0.0},"memory":{"candidate_bytes":2048,"reference_bytes":2048,"method":"the tensors that operators return"},"work":{"bytes":4096,"output_bytes":2048,"matrix_flops":0,"element_operations":512,"dtype":"float32"},"seed":25272635672259,"mode":"train","judged":"forward","ranks":1,"shapes":null,"sizes":[],"comparable":true,"other_shapes":null,"kernelbench":null,"precision":"float32","loosened":true,"sandbox":{"missing":[]},"output":"","environment":{"device":"cpu","device_name":"AMD EPYC","driver":null,"torch":"2.11.0+cu130","winnow":"0.1.0"},"seconds":0.635796064}','import torch
from torch.utils.cpp_extension import load_inline

SOURCE = """
torch::Tensor scale(torch::Tensor x, double factor) {
  x = x.contiguous();
  auto y = torch::empty_like(x);
  for (int64_t i = 0; i < x.numel(); ++i) y.data_ptr<float>()[i] = factor * x.data_ptr<float>()[i];
  return y;
}
"""
FACTOR = 2
extension = load_inline("scale", SOURCE, functions="scale")


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return extension.scale(x, FACTOR)
','{"problem_folder":"@PROJECT@/KernelBench/level1","model":{"model":"replay:@PROJECT@/script.json","base_url":"","api_key_env":"","reasoning_effort":"","thinking_budget":null,"temperature":null,"max_output_tokens":null,"stream":true,"request_timeout":600.0,"retries":8,"requests_per_minute":null,"tokens_per_minute":null,"price_input":null,"price_output":null,"price_cached":null,"price_cache_write":null},"judge":{"device":"cpu","seed":null,"precision":"default","build":"auto","timeout":120.0,"trials":1,"strict":false,"require_kernel":true,"min_kernel_share":null,"tolerance":null,"draws":"own","sanitize":false,"require_sandbox":false,"warm_cache":false,"baseline":"eager","energy":false,"allow_read":[],"set":[],"fit":false,"fit_mb":null,"vary_shapes":false,"ranks":1,"mode":"auto","backward":false,"protocol":"winnow","timer":"auto","timed_calls":null,"timeout_scale":0.0},"agent":{"max_turns":15,"max_tool_calls":null,"max_tokens":null,"max_seconds":null,"warn_turns":2,"tools":[],"hide_speedup":false,"single_turn":false,"auto_submit":true,"resubmit":true,"stock_check":false,"context_tokens":null,"max_result_bytes":20000,"backend":"","prompts":"","start_from":""},"environment":{"device":"cpu","device_name":"AMD EPYC","driver":null,"torch":"2.11.0","winnow":"0.1.0"},"record_complete":true}',NULL,NULL,'import time

import torch

rows = 64


class Model(torch.nn.Module):
    def forward(self, x):
        time.sleep(0.001)
        return x * 2


def get_inputs():
    return [torch.randn(rows, 8)]


def get_init_inputs():
    return []
','You are an expert in high-performance kernels. You are given a PyTorch module, and you rewrite it with custom kernels so that it gives the same results in less time. Being right comes first: a wrong kernel gets no speedup.


You work through tools, and each of your replies is one turn. A turn may have several calls, which run in order.

- Every kernel that you send gets an id: k1, k2 and so on. Never send the same source twice. Pass `kernel_id`, with `edits` for a small change.
- `run_correctness` builds, checks and times in one call. Get a simple kernel right first, then make it faster.
- `profile_kernel` names what limits a right kernel. When it says that little is left to gain, submit.
- To try block sizes or unrolling, make them named constants and call `tune_kernel` once.
- End with `submit_kernel` on your fastest right kernel. If it is rejected, you may fix it and submit again.','# The reference

```python
import time

import torch

rows = 64


class Model(torch.nn.Module):
    def forward(self, x):
        time.sleep(0.001)
        return x * 2


def get_inputs():
    return [torch.randn(rows, 8)]


def get_init_inputs():
    return []
```


# The task

Write one self-contained Python file that defines `class ModelNew(torch.nn.Module)`. Its constructor and its `forward` take the same arguments as those of `Model`. Give parameters and buffers the same names, and create them in the same order.

The device is AMD EPYC, x86_64 (sse4_2, avx2, fma, f16c, avx512f, avx512_bf16).

The arguments of `forward` are on that device, with these dtypes and sizes. `a..b` is the range over which a size was seen to vary:

- float32[64, 8]


Time is measured on float32[64, 8], which gives:

- float32[64, 8]

Write C++ for the CPU, and build it with `load_inline`, in this form:

```python
import torch
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <torch/extension.h>

torch::Tensor twice(torch::Tensor x) {
  auto y = torch::empty_like(x);
  const float* in = x.data_ptr<float>();
  float* out = y.data_ptr<float>();
  const int64_t n = x.numel();
  for (int64_t i = 0; i < n; ++i) out[i] = 2 * in[i];
  return y;
}
"""

extension = load_inline(name="twice", cpp_sources=SOURCE, functions=["twice"], extra_cflags=["-O3"])


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return extension.twice(x.contiguous())
```


# The verdict

- Outputs are compared with the reference''s on many draws of `get_inputs()`, so handle every size that it can give.
- Floats may be about as inexact as the reference is against float64, but lower precision than the reference''s will fail. Shapes, dtypes, integers, booleans and the places of NaN and infinities must match exactly.
- Leave the inputs as the reference leaves them, and write nothing outside your own tensors.






- The work must be done by your own kernel. A file that only calls PyTorch''s operators is rejected.
- Timed calls are checked too, and get varying inputs. Do not keep results from one call for the next.

- The time is that of one call of `forward`, Python included.

You have 15 turns. If they run out, your fastest verified kernel is submitted for you.');
INSERT INTO "runs" VALUES(3,-2911134073061123833,'unfinished','','1_Twice','KernelBench/level1/1_Twice.py',1,NULL,'replay:script.json',1,'cpp','default',15,'2026-12-26T09:00:47Z',4.129108837,0,0,'model_error','cannot read @PROJECT@/right.py: No such file or directory','infrastructure_error',0,NULL,'','{"problem_folder":"@PROJECT@/KernelBench/level1","model":{"model":"replay:@PROJECT@/script.json","base_url":"","api_key_env":"","reasoning_effort":"","thinking_budget":null,"temperature":null,"max_output_tokens":null,"stream":true,"request_timeout":600.0,"retries":8,"requests_per_minute":null,"tokens_per_minute":null,"price_input":null,"price_output":null,"price_cached":null,"price_cache_write":null},"judge":{"device":"cpu","seed":null,"precision":"default","build":"auto","timeout":120.0,"trials":1,"strict":false,"require_kernel":true,"min_kernel_share":null,"tolerance":null,"draws":"own","sanitize":false,"require_sandbox":false,"warm_cache":false,"baseline":"eager","energy":false,"allow_read":[],"set":[],"fit":false,"fit_mb":null,"vary_shapes":false,"ranks":1,"mode":"auto","backward":false,"protocol":"winnow","timer":"auto","timed_calls":null,"timeout_scale":0.0},"agent":{"max_turns":15,"max_tool_calls":null,"max_tokens":null,"max_seconds":null,"warn_turns":2,"tools":[],"hide_speedup":false,"single_turn":false,"auto_submit":true,"resubmit":true,"stock_check":false,"context_tokens":null,"max_result_bytes":20000,"backend":"","prompts":"","start_from":""}}',NULL,NULL,'import time

import torch

rows = 64


class Model(torch.nn.Module):
    def forward(self, x):
        time.sleep(0.001)
        return x * 2


def get_inputs():
    return [torch.randn(rows, 8)]


def get_init_inputs():
    return []
','You are an expert in high-performance kernels. You are given a PyTorch module, and you rewrite it with custom kernels so that it gives the same results in less time. Being right comes first: a wrong kernel gets no speedup.


You work through tools, and each of your replies is one turn. A turn may have several calls, which run in order.

- Every kernel that you send gets an id: k1, k2 and so on. Never send the same source twice. Pass `kernel_id`, with `edits` for a small change.
- `run_correctness` builds, checks and times in one call. Get a simple kernel right first, then make it faster.
- `profile_kernel` names what limits a right kernel. When it says that little is left to gain, submit.
- To try block sizes or unrolling, make them named constants and call `tune_kernel` once.
- End with `submit_kernel` on your fastest right kernel. If it is rejected, you may fix it and submit again.','# The reference

```python
import time

import torch

rows = 64


class Model(torch.nn.Module):
    def forward(self, x):
        time.sleep(0.001)
        return x * 2


def get_inputs():
    return [torch.randn(rows, 8)]


def get_init_inputs():
    return []
```


# The task

Write one self-contained Python file that defines `class ModelNew(torch.nn.Module)`. Its constructor and its `forward` take the same arguments as those of `Model`. Give parameters and buffers the same names, and create them in the same order.

The device is AMD EPYC, x86_64 (sse4_2, avx2, fma, f16c, avx512f, avx512_bf16).

The arguments of `forward` are on that device, with these dtypes and sizes. `a..b` is the range over which a size was seen to vary:

- float32[64, 8]


Time is measured on float32[64, 8], which gives:

- float32[64, 8]

Write C++ for the CPU, and build it with `load_inline`, in this form:

```python
import torch
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <torch/extension.h>

torch::Tensor twice(torch::Tensor x) {
  auto y = torch::empty_like(x);
  const float* in = x.data_ptr<float>();
  float* out = y.data_ptr<float>();
  const int64_t n = x.numel();
  for (int64_t i = 0; i < n; ++i) out[i] = 2 * in[i];
  return y;
}
"""

extension = load_inline(name="twice", cpp_sources=SOURCE, functions=["twice"], extra_cflags=["-O3"])


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return extension.twice(x.contiguous())
```


# The verdict

- Outputs are compared with the reference''s on many draws of `get_inputs()`, so handle every size that it can give.
- Floats may be about as inexact as the reference is against float64, but lower precision than the reference''s will fail. Shapes, dtypes, integers, booleans and the places of NaN and infinities must match exactly.
- Leave the inputs as the reference leaves them, and write nothing outside your own tensors.






- The work must be done by your own kernel. A file that only calls PyTorch''s operators is rejected.
- Timed calls are checked too, and get varying inputs. Do not keep results from one call for the next.

- The time is that of one call of `forward`, Python included.

You have 15 turns. If they run out, your fastest verified kernel is submitted for you.');
CREATE TABLE turns (
  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  position INTEGER NOT NULL,
  input_tokens INTEGER,
  output_tokens INTEGER,
  cached_tokens INTEGER,
  reasoning_tokens INTEGER,
  cost_usd REAL,
  model_seconds REAL,
  tool_seconds REAL,
  seconds REAL,
  reasoning TEXT NOT NULL DEFAULT '',
  text TEXT NOT NULL DEFAULT '',
  feedback TEXT NOT NULL DEFAULT '',
  native TEXT,  -- JSON
  PRIMARY KEY (run, position)
);
INSERT INTO "turns" VALUES(1,0,NULL,NULL,NULL,NULL,NULL,8.76e-05,0.783529694,0.783617294,'A first try.','','',NULL);
INSERT INTO "turns" VALUES(1,1,NULL,NULL,NULL,NULL,NULL,6.9953e-05,0.59412377,5.94193723000000062484e-01,'','The factor was wrong.','',NULL);
INSERT INTO "turns" VALUES(2,0,NULL,NULL,NULL,NULL,NULL,8.4566e-05,0.312966784,0.31305135,'A first try.','','',NULL);
INSERT INTO "turns" VALUES(2,1,NULL,NULL,NULL,NULL,NULL,7.4861e-05,0.636245412,6.36320272999999936303e-01,'','The factor was wrong.','',NULL);
INSERT INTO "turns" VALUES(3,0,NULL,NULL,NULL,NULL,NULL,8.3954e-05,0.328501392,0.328585346,'A first try.','','',NULL);
CREATE UNIQUE INDEX runs_by_cell ON runs (name, cell) WHERE cell != '';
CREATE INDEX run_stamps ON runs (id, stamp);
CREATE INDEX turn_totals ON turns (run, input_tokens, output_tokens, cached_tokens, reasoning_tokens, cost_usd);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',3);
COMMIT;
