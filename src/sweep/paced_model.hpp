#pragma once

#include <limits>
#include <memory>
#include <semaphore>

#include "base/cancel.hpp"
#include "llm/settings.hpp"
#include "sweep/config.hpp"

namespace winnow::sweep {

// Limits the requests in flight.
class RequestPlaces {
 public:
  explicit RequestPlaces(std::optional<int> limit) : free_(limit.value_or(std::numeric_limits<int>::max())) {}

  class Taken {
   public:
    // Throws Cancelled.
    explicit Taken(RequestPlaces& places) : places_(places) {
      while (!places_.free_.try_acquire()) base::sleep_for(0.02);
    }
    Taken(const Taken&) = delete;
    ~Taken() { places_.free_.release(); }

   private:
    RequestPlaces& places_;
  };

 private:
  std::counting_semaphore<> free_;
};

// A model of the sweep, asked no faster than the sweep file allows.
class PacedModel final : public llm::Model {
 public:
  PacedModel(const SweepModel& sweep_model, RequestPlaces& shared)
      : model_(llm::make_model(sweep_model.settings.model)),
        delay_(sweep_model.turn_delay),
        own_(sweep_model.max_requests),
        shared_(shared) {}

  llm::Completion complete(const llm::Conversation& conversation, const llm::Notice& notice) override {
    if (conversation.turn > 0) base::sleep_for(delay_);
    const RequestPlaces::Taken own(own_);
    const RequestPlaces::Taken shared(shared_);
    return model_->complete(conversation, notice);
  }

  bool scripted() const override { return model_->scripted(); }

 private:
  std::unique_ptr<llm::Model> model_;
  double delay_;
  RequestPlaces own_;
  RequestPlaces& shared_;
};

}  // namespace winnow::sweep
