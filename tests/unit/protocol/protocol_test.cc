#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "worker/protocol/link.h"

namespace rankrun::worker {
namespace {

std::string framed_parts(const std::vector<std::string>& parts) {
  return frame<FromRank>(Arrive{Barrier::Gather, parts});
}

RC_GTEST_PROP(Messages, ReadBackWholeAndNotBefore, (const std::vector<std::string>& parts)) {
  const std::string bytes = framed_parts(parts);
  std::string_view part = std::string_view(bytes).substr(0, *rc::gen::inRange(0UL, bytes.size()));
  RC_ASSERT(!take_frame(part, kMaxMessageBytes).has_value());

  const std::string stream = bytes + "next";
  std::string_view rest = stream;
  const auto message = decode<FromRank>(take_frame(rest, kMaxMessageBytes).value());
  RC_ASSERT(std::get<Arrive>(message).parts == parts);
  RC_ASSERT(std::string(rest) == "next");
}

RC_GTEST_PROP(Messages, DamageIsRefusedOrReadExactly, (const std::vector<std::string>& parts)) {
  using Message = std::variant<Release, Put>;
  std::string bytes = encode(Message(Release{parts}));
  bytes[*rc::gen::inRange(0UL, bytes.size())] = *rc::gen::arbitrary<char>();
  try {
    RC_ASSERT(encode(decode<Message>(bytes)) == bytes);
  } catch (const Error& error) {
    RC_ASSERT(std::string(error.what()) == "received a malformed message");
  }
}

TEST(Messages, ALongOneIsRefusedByItsLengthAlone) {
  std::string_view length("\x01\x01\x00\x00", 4);
  EXPECT_THROW(take_frame(length, 256), Error);
  EXPECT_EQ(take_frame(length, 257), std::nullopt);
}

// Pods of one protocol number must agree on these.
TEST(Messages, AreTheirIndexAndTheirFieldsInOrder) {
  EXPECT_EQ(encode(FromPod(FromGroup{3, Put{"k", "v"}})), std::string_view("\5"
                                                                           "\3\0\0\0"
                                                                           "\0"
                                                                           "\1\0\0\0k"
                                                                           "\1\0\0\0v",
                                                                           16));
}

RC_GTEST_PROP(Messages, AStandingSurvivesTheWire, ()) {
  const auto members = *rc::gen::unique<std::vector<int>>(rc::gen::inRange(0, 1000));
  const Standing standing{
      7,
      Activity::Waiting,
      {{"g", runs_of(members), true, true, int64_t{1} << 40, 5, 4, "d", true, {{3, "call"}}}}};
  RC_ASSERT(decode<Standing>(encode(standing)) == standing);
}

TEST(Messages, ARankThatNoJobHasIsMalformed) {
  EXPECT_EQ(decode<std::vector<int>>(encode(std::vector{0, 16383})), (std::vector{0, 16383}));
  EXPECT_THROW(decode<std::vector<int>>(encode(std::vector{0, 16384})), Error);
  EXPECT_THROW(decode<std::vector<int>>(encode(std::vector{-1})), Error);
}

TEST(Messages, AFailureLosesItsCredentialsOnTheWire) {
  const Failed failed{{Reason::BadInput, "see https://user:word@host/a?signature=b", 3}};
  EXPECT_EQ(decode<Failed>(encode(failed)).failure,
            (Failure{Reason::BadInput, "see https://host/a", 3}));
}

TEST(Gathering, JoinsArrivalsInTheMembersOrderAndRefusesThoseOutOfStep) {
  Gathering gathering(2);
  EXPECT_FALSE(gathering.arrive(1, {Barrier::Gather, {"b"}}));
  EXPECT_TRUE(gathering.awaits(0) && !gathering.awaits(1));
  EXPECT_THROW(gathering.arrive(1, {Barrier::Gather}), Error);
  EXPECT_THROW(gathering.arrive(0, {Barrier::Commit}), Error);
  EXPECT_EQ(gathering.arrive(0, {Barrier::Gather, {"a"}}).value().parts,
            (std::vector<std::string>{"a", "b"}));
  EXPECT_FALSE(gathering.awaits(0));
}

}  // namespace
}  // namespace rankrun::worker
