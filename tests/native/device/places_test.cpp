#include "device/places.hpp"

#include <gtest/gtest.h>

#include <future>
#include <optional>

#include "base/waiting.hpp"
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
  EXPECT_TRUE(comes_true([&] { return !has_room(places, 7); }));
  first.reset();
  large.get();
  EXPECT_TRUE(has_room(places, 100));
}

TEST(Places, SmallJobsPassALargeOneButOnlySoMany) {
  Places places(16, 160);
  Places::Place large(places);
  large.reserve(1000);
  EXPECT_FALSE(has_room(places, 11));
  std::list<Places::Place> small;
  for (int i = 0; i < 4; ++i) EXPECT_TRUE(goes_at_once([&] { small.emplace_back(places).reserve(10); }));
  EXPECT_FALSE(has_room(places, 1));
  EXPECT_TRUE(goes_at_once([&] { large.reserve(2000); })) << "they do not keep a large one waiting either";
}

TEST(Places, WhoeverWaitsIsToldForWhat) {
  Places places(1);
  std::optional<Places::Place> first(places);
  std::vector<std::string> heard;
  const base::WaitListener listener([&](std::string_view notice) {
    heard.emplace_back(notice);
    first.reset();
  });
  const Places::Place second(places);
  EXPECT_EQ(heard,
            std::vector<std::string>{"waiting for a place on the device: earlier candidates have them all"});
}

}  // namespace
}  // namespace winnow::device
