// Ledgers as ranks on GPUs fill them: every call returns at once, and goes on on the stream.

#include "worker/rendezvous/referee.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <deque>

#include "operator/base/text.h"
#include "worker/collective/ledger.h"

namespace rankrun {
namespace {

class RefereeTest : public testing::Test {
 protected:
  static constexpr int kRanks = 4;

  RefereeTest() {
    for (int rank = 0; rank < kRanks; ++rank) ledgers.emplace_back(rank, kRanks);
  }

  void call(int rank, int64_t elements, DType dtype = DType::Float32,
            const std::vector<int>& group = {}) {
    Ledger& ledger = ledgers[rank];
    Ledger::Account& account =
        group.empty() ? ledger.world() : ledger.open(ledger.world(), group, false);
    const Tensor tensor{dtype, {elements}};
    const Ledger::Entry entry(ledger, account, {"all_reduce", &tensor, ReduceOp::Sum}, true);
  }

  // The verdict, if one comes within so many seconds.
  std::optional<Failure> pass(int seconds, int silent_rank = -1) {
    for (int second = 0; second < seconds; ++second) {
      for (int rank = 0; rank < kRanks; ++rank) {
        if (rank == silent_rank) continue;
        referee.take(standing_of(standing_message(ledgers[rank].take_standing()), kRanks));
      }
      if (auto failure = referee.on_tick()) return failure;
    }
    return std::nullopt;
  }

  std::deque<Ledger> ledgers;
  Referee referee{kRanks, 10};
};

TEST_F(RefereeTest, ShowsBothCallsAndBlamesTheOddOneOut) {
  for (int rank = 0; rank < kRanks; ++rank) {
    for (int number = 1; number <= 1000; ++number) {
      call(rank, 8, rank == 1 && number == 7 ? DType::Int32 : DType::Float32);
    }
  }
  EXPECT_EQ(pass(1), (Failure{Reason::CollectiveMismatch,
                              "the ranks differ in their call 7: ranks 0, 2, 3 called all_reduce(8 "
                              "float32, sum); rank 1 called all_reduce(8 int32, sum)",
                              1}));
}

TEST_F(RefereeTest, GuessesNoRankInATieOrWithoutTheOthersWord) {
  call(0, 1);
  call(1, 2);
  EXPECT_FALSE(pass(2));
  EXPECT_EQ(pass(1).value().rank, std::nullopt);
}

TEST_F(RefereeTest, NoticesADifferenceLongPast) {
  for (int rank = 0; rank < kRanks; ++rank) {
    call(rank, rank == 3 ? 1 : 2);
    for (int elements = 10; elements < 100; ++elements) call(rank, elements);
  }
  EXPECT_EQ(pass(1).value().message,
            "ranks 0 and 3 differ in an early one of the 91 calls of ranks 0 to 3");
}

TEST_F(RefereeTest, FollowsTheWaitsToTheRankThatIsLate) {
  call(1, 5, DType::Int8, {1, 3});
  call(0, 5, DType::Int8, {0, 1});
  EXPECT_FALSE(pass(11));
  EXPECT_EQ(pass(1), (Failure{Reason::Stall,
                              "for more than 10 s, rank 0 waits for rank 1 in all_reduce(5 int8, "
                              "sum), call 1 of the group of ranks 0, 1; rank 1 waits for rank 3 in "
                              "all_reduce(5 int8, sum), call 1 of the group of ranks 1, 3",
                              3}));
}

TEST_F(RefereeTest, ARankThatIsNotHeardFromIsNotLate) {
  for (const int rank : {0, 1, 2}) call(rank, 1);
  EXPECT_FALSE(pass(100, /*silent_rank=*/3));
}

TEST_F(RefereeTest, AStragglerThatKeepsComingIsNeverLate) {
  for (int step = 0; step < 50; ++step) {
    for (const int rank : {0, 1, 2}) call(rank, 1);
    EXPECT_FALSE(pass(10));
    call(3, 1);
  }
  EXPECT_FALSE(pass(1000));
  EXPECT_FALSE(referee.final_verdict());
}

TEST_F(RefereeTest, RanksThatWaitForEachOtherAreADeadlockOnlyOnceAllDo) {
  referee = Referee(kRanks, std::nullopt);
  call(0, 1, DType::Int8, {0, 1});
  call(1, 1, DType::Int8, {1, 0});
  const Ledger::Entry first(ledgers[0]);
  for (const int rank : {2, 3}) ledgers[rank].set_returned(true);
  EXPECT_FALSE(pass(100));
  const Ledger::Entry second(ledgers[1]);
  EXPECT_EQ(pass(3).value().reason, Reason::CollectiveMismatch);
}

RC_GTEST_PROP(Standing, SurvivesTheWire, ()) {
  const auto members = *rc::gen::unique<std::vector<int>>(rc::gen::inRange(0, 1000));
  const Standing standing{
      7, Activity::Waiting, {{"g", members, true, int64_t{1} << 40, "d", true, {{3, "call"}}}}};
  RC_ASSERT(standing_of(standing_message(standing), 1000) == standing);
}

TEST(Standing, NamesRanksBriefly) {
  EXPECT_EQ(name_ranks({5}), "rank 5");
  EXPECT_EQ(name_ranks({0, 1, 2, 3, 7, 8}), "ranks 0 to 3, 7, 8");
  EXPECT_EQ(name_ranks({0, 2, 4, 6, 8, 10, 12, 14, 16, 18}),
            "ranks 0, 2, 4, 6, 8, 10, 12, 14 and 2 more");
}

}  // namespace
}  // namespace rankrun
