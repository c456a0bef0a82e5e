#include "judge/workers/worker_source.hpp"

#include <deque>

namespace winnow::judge {
namespace {

// For the others to fail in the same way, once one rank has. Else they are waiting for it, and will for ever.
constexpr double kSecondsToFailAlike = 3;

bool has_died(const Trouble& trouble) {
  const auto* lost = std::get_if<worker::Lost>(&trouble.what);
  return lost != nullptr && lost->how != worker::Lost::How::TimedOut;
}

class ProcessLink final : public WorkerLink {
 public:
  ProcessLink(const std::shared_ptr<worker::Parent>& parent, std::size_t ranks) {
    while (members_.size() < ranks) members_.emplace_back(parent);
  }

  std::size_t size() const override { return members_.size(); }
  Process process(std::size_t rank) const override {
    const worker::Worker& worker = members_[rank].worker;
    return {worker.id(), worker.scratch(), worker.inbox()};
  }
  std::string output(std::size_t rank) override { return members_[rank].worker.output(); }
  void watch(std::size_t rank, const sandbox::Policy& policy) override {
    members_[rank].worker.watch(policy);
  }

  void note_reads(const std::shared_ptr<base::WatchedFiles>& files) override { files_ = files; }

  void tell(std::size_t rank, Json message, std::vector<int> descriptors) override {
    members_[rank].queued = std::move(message);
    members_[rank].descriptors = std::move(descriptors);
  }

  Answers finish(const base::Deadline& deadline, const worker::Interlude& interlude) override {
    asked_at_ = base::WatchedFiles::now();
    if (auto lost = send_queued(deadline)) return settle(std::move(*lost));
    while (any_busy()) {
      auto trouble = take_answer(deadline, interlude);
      if (trouble) return std::holds_alternative<BuildWish>(trouble->what) ? *trouble : settle(*trouble);
    }
    std::vector<worker::Reply> answers;
    for (Member& member : members_) {
      if (member.answer) answers.push_back(std::move(*member.answer));
      member.answer.reset();
    }
    return answers;
  }

  void pause() override {
    for (Member& member : members_) member.worker.pause();
  }
  void resume() override {
    for (Member& member : members_) member.worker.resume();
  }
  bool usable() const override {
    return !spent_ &&
           std::ranges::all_of(members_, [](const Member& member) { return member.worker.usable(); });
  }

 private:
  struct Member {
    explicit Member(std::shared_ptr<worker::Parent> parent) : worker(std::move(parent)) {}
    worker::Worker worker;
    std::optional<Json> queued;
    std::vector<int> descriptors;
    bool busy = false;
    std::optional<worker::Reply> answer;
  };

  bool any_busy() const { return std::ranges::any_of(members_, &Member::busy); }

  std::optional<Trouble> send_queued(const base::Deadline& deadline) {
    resume();  // Also one that has answered: its threads may still have data to send.
    for (std::size_t rank = 0; rank < size(); ++rank) {
      Member& member = members_[rank];
      if (!member.queued) continue;
      const auto lost = member.worker.post(*member.queued, deadline, member.descriptors);
      member.queued.reset();
      member.answer.reset();
      member.busy = !lost;
      if (lost) return Trouble{rank, *lost};
    }
    return std::nullopt;
  }

  // Waits for the next of the busy ranks.
  std::optional<Trouble> take_answer(const base::Deadline& deadline, const worker::Interlude& interlude) {
    std::vector<std::size_t> ranks;
    std::vector<worker::Worker*> workers;
    for (std::size_t rank = 0; rank < size(); ++rank) {
      if (!members_[rank].busy) continue;
      ranks.push_back(rank);
      workers.push_back(&members_[rank].worker);
    }
    auto [index, reply] = worker::Worker::first_reply(workers, deadline, interlude);
    const std::size_t rank = ranks[index];
    members_[rank].busy = false;
    if (!reply) return Trouble{rank, reply.error()};
    // No field of a reply can have these names.
    if (files_ && reply->body.contains("$read")) files_->add(reply->body["$read"], asked_at_);
    reply->body.erase("$read");
    if (reply->body.contains("$build")) return Trouble{rank, BuildWish{reply->body["$build"]}};
    try {
      if (reply->body.contains("$fault"))
        return Trouble{rank,
                       base::from_json<Fault>(reply->body["$fault"], base::Reading::Message, "a fault")};
    } catch (const base::FieldError& error) {
      return malformed(rank, error);
    }
    members_[rank].answer = std::move(*reply);
    return std::nullopt;
  }

  Trouble settle(Trouble first) {
    const auto is_fault = [&] { return std::holds_alternative<Fault>(first.what); };
    const auto grace = base::Deadline::after(is_fault() ? kSecondsToFailAlike : 0);
    std::size_t failures = 1;
    while (any_busy()) {
      const auto other = take_answer(grace, {});
      if (!other || std::holds_alternative<BuildWish>(other->what)) continue;
      ++failures;
      // A rank that dies makes the others' collectives fail, and they may say so before its death is seen.
      if (has_died(*other) && is_fault()) first = *other;
    }
    spent_ = spent_ || failures < size() || (is_fault() && std::get<Fault>(first.what).fatal);
    return first;
  }

  std::deque<Member> members_;
  bool spent_ = false;
  std::shared_ptr<base::WatchedFiles> files_;
  base::WatchedFiles::Moment asked_at_{};
};

class PreloadedWorkers final : public WorkerSource {
 public:
  PreloadedWorkers(base::Installation installation, worker::Wrapper tool)
      : installation_(std::move(installation)), tool_(std::move(tool)) {
    failure_of([&] { parent(); });  // The first use tries again, and its verdict says why that failed.
  }

  Json facts() override { return parent()->facts(); }
  std::unique_ptr<WorkerLink> fork(std::size_t ranks) override {
    return std::make_unique<ProcessLink>(parent(), ranks);
  }

  void preload_triton() override { parent()->preload_triton(); }

  int refresh() override {
    const std::lock_guard lock(mutex_);
    if (parent_ && (!parent_->alive() || parent_->outdated())) drop_parent();
    if (!parent_) parent_ = std::make_shared<worker::Parent>(installation_, tool_);
    return refreshes_;
  }

 private:
  void drop_parent() {
    parent_->retire();
    parent_.reset();
    ++refreshes_;
  }

  std::shared_ptr<worker::Parent> parent() {
    const std::lock_guard lock(mutex_);
    if (parent_ && !parent_->alive()) {
      const auto dead = parent_;
      drop_parent();
      dead->facts();  // If it never came up, this says why.
    }
    if (!parent_) parent_ = std::make_shared<worker::Parent>(installation_, tool_);
    return parent_;
  }

  base::Installation installation_;
  worker::Wrapper tool_;
  std::mutex mutex_;
  std::shared_ptr<worker::Parent> parent_;
  int refreshes_ = 0;
};

}  // namespace

// The ranks take the GPUs from the given one on, and begin again when there are no more.
device::Specs WorkerSource::specs(const std::string& device, int ranks) const {
  const device::DeviceId first = device::resolve_device(device);
  device::Specs specs = device::query_specs(first);
  for (int rank = 0; ranks > 1 && rank < ranks; ++rank) {
    const device::DeviceId id{first.kind, first.is_cuda() ? (first.index + rank) % device::gpu_count() : 0};
    specs.ranks.push_back({id, id.is_cuda() ? device::query_specs(id).gpu->uuid : ""});
  }
  return specs;
}

std::unique_ptr<WorkerSource> preloaded_workers(const base::Installation& installation,
                                                const worker::Wrapper& tool) {
  return std::make_unique<PreloadedWorkers>(installation, tool);
}

}  // namespace winnow::judge
