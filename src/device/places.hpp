#pragma once

#include <condition_variable>
#include <cstdint>
#include <list>
#include <mutex>

namespace winnow::device {

// Limits how many jobs of one process are on a device at once, and how much of its memory they expect to fill
// together. Jobs get in by the order of their arrival. Small ones have a little memory besides, so that they
// need not wait for a large one. Waiting throws Cancelled.
class Places {
  struct Job {
    bool alone = false;
    const void* kind = nullptr;
    bool inside = false;
    bool had_company = false;
    bool wants_bytes = false;
    std::uint64_t bytes = 0;
    std::uint64_t bytes_besides = 0;
  };

 public:
  // `awaited` is what those who wait for a place are told.
  explicit Places(int count, std::uint64_t bytes = 0,
                  const char* awaited = "a place on the device: earlier candidates have them all")
      : count_(count), bytes_(bytes), awaited_(awaited) {}

  int jobs();  // Those that wait too.

  enum class Company { Any, None };

  class Place {
   public:
    // Jobs of one `kind` are taken to be of one size.
    explicit Place(Places& places, Company company = Company::Any, const void* kind = nullptr);
    Place(const Place&) = delete;
    ~Place();

    // Waits until that much is free. More than there is at all is granted once no other job holds any.
    void reserve(std::uint64_t bytes);
    // Whether another job has been in at the same time.
    bool had_company() const;
    bool is_among_other_kinds() const;

   private:
    bool may_enter() const;
    bool may_take(std::uint64_t bytes) const;
    bool may_take_besides(std::uint64_t bytes) const;
    void leave();

    Places& places_;
    std::list<Job>::iterator job_;
  };

 private:
  int count_;
  std::uint64_t bytes_;
  const char* awaited_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Job> jobs_;  // Those that wait are last.
};

}  // namespace winnow::device
