#include "device/places.hpp"

#include <gtest/gtest.h>

#include <future>
#include <optional>

#include "waiting.hpp"

namespace winnow::device {
namespace {

bool has_room(Places& places, std::uint64_t bytes = 0) {
  return goes_at_once([&] { Places::Place(places).reserve(bytes); });
}

TEST(Places, AreLimitedInNumber) {
  Places places(2);
  const Places::Place first(places);
  EXPECT_FALSE(first.had_company());
  std::optional<Places::Place> second(places);
  EXPECT_FALSE(has_room(places));
  second.reset();
  EXPECT_TRUE(first.had_company());
  EXPECT_TRUE(has_room(places));
}

TEST(Places, AJobThatWantsNoCompanyIsNeitherOvertakenNorJoined) {
  Places places(8);
  std::optional<Places::Place> first(places);
  auto had_company = std::async(std::launch::async, [&] {
    const Places::Place alone(places, Places::Company::None);
    return has_room(places) || alone.had_company();
  });
  EXPECT_TRUE(comes_true([&] { return !has_room(places); }));
  first.reset();
  EXPECT_FALSE(had_company.get());
  EXPECT_TRUE(has_room(places));
}

TEST(Places, MemoryIsSharedOutAndALargeJobGetsItsTurn) {
  Places places(8, 100);
  std::optional<Places::Place> first(places);
  first->reserve(60);
  EXPECT_TRUE(has_room(places, 40));
  EXPECT_FALSE(has_room(places, 41));
  auto large = std::async(std::launch::async, [&] { Places::Place(places).reserve(1000); });
  EXPECT_TRUE(comes_true([&] { return !has_room(places, 1); }));
  first.reset();
  large.get();
  EXPECT_TRUE(has_room(places, 100));
}

}  // namespace
}  // namespace winnow::device
