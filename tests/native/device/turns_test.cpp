#include "device/turns.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <future>
#include <random>
#include <thread>

#include "waiting.hpp"

namespace winnow::device {
namespace {

constexpr double kNever = 1e6;

bool admits_a_user(Turns& turns) {
  return goes_at_once([&] { turns.end_use(turns.begin_use()); });
}

std::future<void> measure_later(Turns& turns) {
  return std::async(std::launch::async, [&turns] {
    turns.begin_measurement();
    turns.end_measurement();
  });
}

TEST(Turns, UsersGoOnWhileAMeasurementIsPatient) {
  Turns turns({.silence = 0.001, .open = kNever, .drain = kNever});
  const auto seat = turns.begin_use();
  auto measurement = measure_later(turns);
  EXPECT_EQ(measurement.wait_for(std::chrono::milliseconds(50)), std::future_status::timeout);
  EXPECT_TRUE(admits_a_user(turns));
  turns.end_use(seat);
  measurement.get();
}

TEST(Turns, AStreamOfUsersCannotStarveAMeasurement) {
  Turns turns({.silence = 0.001, .open = 0.01, .drain = kNever});
  const auto seat = turns.begin_use();
  auto measurement = measure_later(turns);
  EXPECT_TRUE(comes_true([&] { return !admits_a_user(turns); }));
  turns.end_use(seat);
  measurement.get();
  EXPECT_TRUE(admits_a_user(turns));
}

TEST(Turns, AUserThatHangsKeepsOutNoOtherButIsNotFollowedByAnother) {
  Turns turns({.silence = 0.001, .open = kNever, .drain = 0.01});
  const auto first = turns.begin_use();
  auto measurement = measure_later(turns);
  EXPECT_TRUE(comes_true([&] { return turns.offer_to_give_way(first); }));  // That closes the phase.
  turns.withdraw_offer(first);
  const auto second = turns.begin_use();
  turns.end_use(first);
  EXPECT_FALSE(admits_a_user(turns));
  turns.end_use(second);
  measurement.get();
}

TEST(Turns, AUserGivesWayOnlyIfThatLetsAMeasurementBegin) {
  Turns turns({.silence = 0.001, .open = kNever, .drain = kNever});
  const auto slow = turns.begin_use();
  EXPECT_FALSE(turns.offer_to_give_way(slow));
  const auto other = turns.begin_use();
  auto measurement = measure_later(turns);
  base::sleep_for(0.05);
  EXPECT_FALSE(turns.offer_to_give_way(slow));
  turns.end_use(other);
  EXPECT_TRUE(comes_true([&] { return turns.offer_to_give_way(slow); }));
  turns.end_use(slow);
  measurement.get();
}

TEST(Turns, AUserThatGaveWayStaysOutWhileAnotherIsAboutTo) {
  Turns turns({.silence = 0.001, .open = kNever, .drain = 0});
  const auto first = turns.begin_use();
  const auto second = turns.begin_use();
  auto measurement = measure_later(turns);
  turns.offer_to_give_way(second);
  EXPECT_TRUE(comes_true([&] { return turns.offer_to_give_way(first); }));
  turns.end_use(first);
  EXPECT_FALSE(admits_a_user(turns));
  EXPECT_TRUE(turns.offer_to_give_way(second));
  turns.end_use(second);
  measurement.get();
}

TEST(Turns, ACancelledMeasurementLeavesTheDeviceOpen) {
  Turns turns({.silence = 0.001, .open = 0, .drain = kNever});
  const auto seat = turns.begin_use();
  EXPECT_FALSE(goes_at_once([&] { turns.begin_measurement(); }));
  EXPECT_TRUE(admits_a_user(turns));
  turns.end_use(seat);
}

TEST(Turns, AMeasurementIsAloneInACrowd) {
  Turns turns({.silence = 0.0002, .open = 0.002, .drain = 0.0005});
  std::atomic<int> users = 0;
  std::atomic<int> measurements = 0;
  std::vector<std::jthread> threads;
  threads.reserve(8);
  for (int seed = 0; seed < 8; ++seed) {
    threads.emplace_back([&, seed] {
      std::mt19937 chance(seed);
      for (int step = 0; step < 60; ++step) {
        const bool measures = chance() % 4 == 0;
        const auto seat = measures ? (turns.begin_measurement(), Turns::Seat()) : turns.begin_use();
        ++(measures ? measurements : users);
        base::sleep_for(1e-4 * static_cast<double>(chance() % 10));
        EXPECT_EQ(measurements, measures ? 1 : 0);
        EXPECT_TRUE(!measures || users == 0);
        --(measures ? measurements : users);
        measures ? turns.end_measurement() : turns.end_use(seat);
      }
    });
  }
}

}  // namespace
}  // namespace winnow::device
