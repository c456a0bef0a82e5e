// Workers without processes or PyTorch: a problem with one float32[8] input and output, and models that take
// the times that a test gives them. A test replaces the replies that it is about.
#pragma once

#include <deque>
#include <mutex>

#include "judge/judge.hpp"
#include "judge/workers/worker_source.hpp"

namespace winnow::judge {

struct FakeWorker {
  bool trusted = false;
  std::string candidate;  // Its text, once it is loaded.
  sandbox::Policy policy;
  std::vector<std::string> heard;
  double microseconds = 100;
  double unreported_us = 0;  // In each call of a burst.
  double clock_us = 0;       // Stands for the judge's, so that a busy machine changes no figure.
  std::vector<int> groups;
  bool lost = false;
  bool gone = false;
  Json measured;
};

inline protocol::Run run_from(const protocol::RunText& text) {
  return base::from_json<protocol::Run>(Json::parse(text), base::Reading::Record);
}

class FakeWorkers final : public WorkerSource {
 public:
  using Answer = std::variant<Json, Fault, worker::Lost>;

  FakeWorkers() {
    using namespace protocol;
    on<StartTrusted>([](FakeWorker& worker, const auto&) {
      worker.trusted = true;
      return Started{};
    });
    on<StartSandboxed>([this](FakeWorker& worker, const StartSandboxed& start) {
      worker.policy = start.policy;
      return Started{std::nullopt, layers, start.policy.gpu ? "cupti" : "clock"};
    });
    on<LoadCandidate>([](FakeWorker& worker, const LoadCandidate& load) {
      worker.candidate = load.candidate.text;
      worker.microseconds = std::stod(load.candidate.text);
      return Nothing{};
    });
    on<Expect>([](FakeWorker&, const Expect& expect) { return expectation_of(expect.run.draw); });
    on<Contrast>([](FakeWorker&, const auto&) { return Contrasted{false, {{{.wrong = 8}}}}; });
    on<CreateExchange>([](FakeWorker&, const CreateExchange& wish) { return SharedMemory{wish.bytes}; });
    on_each_slot([](const auto&, bool) { return Differences{{}, {{}}}; });
    on<Call>([](FakeWorker& worker, const auto&) { return call(worker); });
    on<PrepareBurst>([](FakeWorker& worker, const PrepareBurst& prepare) {
      worker.groups = prepare.groups;
      return Nothing{};
    });
    on<RunBurst>([](FakeWorker& worker, const auto&) { return burst(worker); });
    on<MeasureCeilings>(
        [](FakeWorker&, const auto&) { return measure::Ceilings{"clock", 1, 1, 1, 1, {}, 1}; });
  }

  static Expectation expectation_of(const Draw& draw) {
    return {.signature = {{"float32", {{8}}}},
            .dtypes = {"float32"},
            .variable_arguments = {0},
            .digest = std::to_string(draw.seed) + std::to_string(draw.factor),
            .exchange_bytes = 64,
            .structure = "tensor",
            .outputs = {{"output", "float32", {8}, "cpu"}},
            .targets = {{"output", "float32", 8, 32, {.rms = 1}}}};
  }

  static protocol::Returned call(FakeWorker& worker, double factor = 1) {
    const double us = factor * worker.microseconds;
    worker.measured = Json::array({base::json_of(measure::CallRecord{us, us, us})});
    return {.structure = "tensor",
            .outputs = expectation_of({}).outputs,
            .cpu_activities = {{"kernel", 0, us, true}}};
  }

  static protocol::BurstTimes burst(FakeWorker& worker) {
    worker.measured = Json::array();
    for (const int calls : worker.groups) {
      worker.measured.push_back(base::json_of(measure::CallRecord{.host_us = calls * worker.microseconds}));
      worker.clock_us += calls * (worker.microseconds + worker.unreported_us);
    }
    return {};
  }

  // `handler` gives the request's Reply, or an Answer.
  template <typename Request>
  void on(auto handler) {
    handlers_[Request::kName] = [handler](FakeWorker& worker, const Json& message) mutable -> Answer {
      auto reply = handler(worker, base::from_json<Request>(message, base::Reading::Record));
      if constexpr (std::is_constructible_v<Answer, decltype(reply)>) {
        return reply;
      } else {
        return base::json_of(reply);
      }
    };
  }

  void on_each_slot(const std::function<protocol::Differences(const protocol::Run&, bool explain)>& handler) {
    on<protocol::CheckExchange>([handler](FakeWorker&, const protocol::CheckExchange& check) {
      protocol::CheckedSlots found;
      for (const auto& slot : check.slots) found.slots.push_back(handler(run_from(slot.run), check.explain));
      return found;
    });
  }

  int count(const std::function<bool(const FakeWorker&)>& holds) {
    const std::lock_guard lock(mutex_);
    return static_cast<int>(std::ranges::count_if(workers_, holds));
  }

  int times_heard(const std::string& name) {
    const std::lock_guard lock(mutex_);
    std::ptrdiff_t times = 0;
    for (const FakeWorker& worker : workers_) times += std::ranges::count(worker.heard, name);
    return static_cast<int>(times);
  }

  Json facts() override { return {{"torch", "fake"}, {"readable", Json::array()}}; }

  // NVML knows no such GPU, on any machine.
  device::Specs specs(const std::string& name, int ranks) const override {
    if (!name.starts_with("cuda")) return WorkerSource::specs(name, ranks);
    return {.id = device::parse_device(name),
            .name = "Fake GPU",
            .memory_bytes = gpu_bytes,
            .gpu = device::GpuSpecs{.uuid = "GPU-fake", .major = 9}};
  }

  std::unique_ptr<WorkerLink> fork(std::size_t /*ranks*/) override {
    const std::lock_guard lock(mutex_);
    return std::make_unique<Link>(*this, workers_.emplace_back());
  }

  sandbox::Layers layers{{"files", true, ""}};
  std::uint64_t gpu_bytes = std::uint64_t{24} << 30;

 private:
  class Link final : public WorkerLink {
   public:
    Link(FakeWorkers& all, FakeWorker& worker) : all_(all), worker_(worker) {}
    ~Link() override {
      const std::lock_guard lock(all_.mutex_);
      worker_.gone = true;
    }
    std::size_t size() const override { return 1; }
    Process process(std::size_t /*rank*/) const override { return {getpid(), "/scratch", "/inbox"}; }
    std::string output(std::size_t /*rank*/) override { return "printed"; }
    void watch(std::size_t /*rank*/, const sandbox::Policy& /*policy*/) override {}
    void tell(std::size_t /*rank*/, Json message, std::vector<int> /*descriptors*/) override {
      message_ = std::move(message);
    }
    double now_us() const override { return worker_.clock_us; }
    CoreTimes core_times() const override { return {}; }
    void pause() override {}
    void resume() override {}
    bool usable() const override { return !worker_.lost; }

    Answers finish(const base::Deadline& /*deadline*/, const worker::Interlude& /*interlude*/) override {
      const std::lock_guard lock(all_.mutex_);
      const std::string& name = worker_.heard.emplace_back(message_.at("op"));
      const Answer answer = all_.handlers_.at(name)(worker_, message_);
      worker_.lost = std::holds_alternative<worker::Lost>(answer);
      if (worker_.lost) return Trouble{0, std::get<worker::Lost>(answer)};
      if (const auto* fault = std::get_if<Fault>(&answer)) return Trouble{0, *fault};
      std::vector<worker::Reply> replies;
      replies.push_back({std::get<Json>(answer), worker_.measured});
      return replies;
    }

   private:
    FakeWorkers& all_;
    FakeWorker& worker_;
    Json message_;
  };

  using Handlers = std::map<std::string, std::function<Answer(FakeWorker&, const Json&)>>;

  template <typename... Requests>
  static Handlers default_replies(const std::tuple<Requests...>& /*requests*/) {
    return {{Requests::kName, [](FakeWorker&, const Json&) -> Answer {
               return base::json_of(typename Requests::Reply{});
             }}...};
  }

  std::mutex mutex_;
  std::deque<FakeWorker> workers_;
  Handlers handlers_ = default_replies(protocol::Requests{});
};

}  // namespace winnow::judge
