#include <gtest/gtest.h>

#include "worker/coordinator/item_queue.h"

namespace rankrun::worker::coordinator {
namespace {

constexpr ItemState kOpen = ItemState::Open;

// Each item may be tried twice, and one may fail.
ItemQueue queue_of(std::vector<ItemState> states, std::map<int, int> failed_tries = {}) {
  return {{.items = Items{.max_failed = 1}, .backoff_limit = 1},
          {.states = std::move(states), .failed_tries = std::move(failed_tries)}};
}

// Whether that was the item's last try.
bool fail(ItemQueue& queue, int item, Reason reason) {
  ItemOutcome outcome{.item = item, .failure = Failure{reason}};
  queue.settle(outcome);
  return outcome.is_final;
}

TEST(ItemQueue, SkipsWhatIsFinishedAndSetsOneAsideForEachGroup) {
  ItemQueue queue = queue_of({ItemState::Succeeded, kOpen, ItemState::Mismatched, kOpen, kOpen});
  const Turn first = queue.take(0);
  EXPECT_EQ(first.item, 1);
  EXPECT_EQ(first.next, 3);
  EXPECT_EQ(queue.take(1).item, 4);
  EXPECT_EQ(queue.take(1).item, 3) << "a group with nothing to do takes another's";
  EXPECT_EQ(queue.take(0).item, std::nullopt);
  EXPECT_FALSE(queue.has_ended());
}

TEST(ItemQueue, RetriesOnlyWhatMayHealAndCountsEarlierAttemptsTries) {
  ItemQueue queue = queue_of({kOpen, kOpen, kOpen}, {{2, 1}});
  for (int item = 0; item < 3; ++item) EXPECT_EQ(queue.take(0).item, item);
  EXPECT_FALSE(fail(queue, 0, Reason::Signal));
  EXPECT_TRUE(fail(queue, 1, Reason::BadInput));
  EXPECT_FALSE(queue.is_hopeless());
  EXPECT_EQ(queue.take(0).item, 0);
  EXPECT_TRUE(fail(queue, 2, Reason::Signal));
  EXPECT_TRUE(queue.is_hopeless() && queue.has_ended());
}

TEST(ItemQueue, NeitherAMismatchNorAnInnocentEndCountsAgainstTheJob) {
  ItemQueue queue = queue_of({ItemState::Failed, kOpen});
  for (int round = 0; round < 5; ++round) queue.put_back(queue.take(0).item.value());
  EXPECT_EQ(queue.take(0).item, 1);
  EXPECT_TRUE(fail(queue, 1, Reason::Mismatch));
  EXPECT_TRUE(queue.has_ended() && !queue.is_hopeless());
}

TEST(ItemQueue, ItemsThatSharedAKilledContainerTakeTurnsAndTheGreedyOneFails) {
  const Spec spec{.ranks = 3, .items = Items{.count = 4, .max_failed = 1}, .backoff_limit = 1};
  ItemQueue queue(rules_of(spec, {{0, 0}, {1, 2}, {2, 1}}),
                  {.states = std::vector(4, ItemState::Open)});

  std::vector<ItemOutcome> spent = queue.take_spent();
  ASSERT_EQ(spent.size(), 1);
  queue.settle(spent[0]);
  EXPECT_EQ(std::tuple(spent[0].item, spent[0].tries, spent[0].is_final), std::tuple(1, 2, true));

  EXPECT_EQ(queue.take(0).item, 0);
  EXPECT_EQ(queue.take(1).item, 3);
  EXPECT_EQ(queue.take(2).item, std::nullopt);
  ItemOutcome first{.item = 0};
  queue.settle(first);
  EXPECT_EQ(queue.take(2).item, 2);
  ItemOutcome second{.item = 2};
  queue.settle(second);
  EXPECT_EQ(std::pair(first.tries, second.tries), std::pair(1, 2));
}

}  // namespace
}  // namespace rankrun::worker::coordinator
