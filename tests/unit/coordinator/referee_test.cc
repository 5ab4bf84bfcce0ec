// Ledgers as ranks on GPUs fill them: every call returns at once, and goes on on the stream.

#include <gtest/gtest.h>

#include <array>
#include <deque>

#include "common/base/text.h"
#include "worker/collective/ledger.h"
#include "worker/coordinator/referee.h"

namespace rankrun::worker::coordinator {
namespace {

using collective::Ledger;
using collective::ReduceOp;

// It keeps up with the host, until it is held.
struct HeldStream : StreamMarks {
  uint64_t mark() override { return ++made; }
  uint64_t passed() override { return std::min(made, limit); }

  // It passes that many more marks. A call has one before it and one after.
  void hold_after(int marks) { limit = made + marks; }

  uint64_t made = 0;
  uint64_t limit = UINT64_MAX;
};

class RefereeTest : public testing::Test {
 protected:
  static constexpr int kRanks = 4;

  RefereeTest() {
    for (int rank = 0; rank < kRanks; ++rank) ledgers.emplace_back(rank, kRanks, &streams[rank]);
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
        referee.take(ledgers[rank].take_standing());
      }
      if (auto failure = referee.on_tick()) return failure;
    }
    return std::nullopt;
  }

  std::array<HeldStream, kRanks> streams;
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

TEST_F(RefereeTest, ACallThatNeverEndsCountsFromWhenEveryStreamHasReachedIt) {
  for (int rank = 0; rank < kRanks; ++rank) {
    streams[rank].hold_after(rank == 2 ? 0 : 1);
    call(rank, 8);
  }
  EXPECT_FALSE(pass(100)) << "rank 2 is still in a kernel";
  ++streams[2].limit;
  EXPECT_FALSE(pass(11));
  EXPECT_EQ(pass(1), (Failure{Reason::Stall,
                              "for more than 10 s, ranks 0 to 3 have been in all_reduce(8 float32, "
                              "sum), call 1 of the world, though every member has reached it; "
                              "check the network between them"}));
}

TEST_F(RefereeTest, ARankThatIsStuckInOneCallIsNotBlamedForMissingTheNext) {
  streams[1].hold_after(1);
  streams[3].hold_after(0);
  for (int rank = 0; rank < kRanks; ++rank) call(rank, 8);
  for (const int rank : {0, 2, 3}) call(rank, 8);
  EXPECT_FALSE(pass(5));
  streams[3].limit = UINT64_MAX;
  EXPECT_FALSE(pass(11));
  const Failure failure = pass(1).value();
  EXPECT_EQ(failure.rank, std::nullopt);
  EXPECT_TRUE(failure.message.contains("rank 1 has been in")) << failure.message;
}

TEST_F(RefereeTest, AKernelAfterTheCallIsNoStallAndNorIsAStoppedRank) {
  for (int rank = 0; rank < kRanks; ++rank) {
    streams[rank].hold_after(2);
    call(rank, 8);
    call(rank, 8);
  }
  EXPECT_FALSE(pass(100));
  for (HeldStream& stream : streams) ++stream.limit;
  EXPECT_FALSE(pass(1));
  EXPECT_FALSE(pass(100, /*silent_rank=*/3));
}

TEST_F(RefereeTest, TheWorkersOwnCallsMayBeLateButMustEnd) {
  referee = Referee(kRanks, std::nullopt);
  for (int rank = 0; rank < kRanks; ++rank) {
    ledgers[rank].set_returned(true);
    streams[rank].hold_after(1);
  }
  for (const int rank : {0, 1, 2}) call(rank, rank);
  EXPECT_FALSE(pass(2 * kLongWaitSeconds));
  EXPECT_FALSE(referee.long_wait() || referee.final_verdict());
  call(3, 3);
  EXPECT_FALSE(pass(kLongWaitSeconds + 2));
  EXPECT_TRUE(referee.long_wait().value().message.contains("which moves the results"));
}

TEST_F(RefereeTest, TheLatePeerOfASendRecvIsBlamedAndNotItsOtherHalf) {
  const auto messages = [&](int rank, int from, int to) -> Ledger::Account& {
    return ledgers[rank].open(ledgers[rank].world(), {from, to}, true);
  };
  const Ledger::Entry sending(ledgers[0], messages(0, 0, 1), {"send"}, false);
  const Ledger::Entry receiving(ledgers[0], messages(0, 2, 0), {"recv"}, false);
  {
    const Ledger::Entry received(ledgers[1], messages(1, 0, 1), {"recv"}, false);
  }
  EXPECT_EQ(pass(12).value().rank, 2);
}

TEST(Standing, NamesRanksBriefly) {
  EXPECT_EQ(name_ranks({5}), "rank 5");
  EXPECT_EQ(name_ranks({0, 1, 2, 3, 7, 8}), "ranks 0 to 3, 7, 8");
  EXPECT_EQ(name_ranks({0, 2, 4, 6, 8, 10, 12, 14, 16, 18}),
            "ranks 0, 2, 4, 6, 8, 10, 12, 14 and 2 more");
}

}  // namespace
}  // namespace rankrun::worker::coordinator
