// A job's items with the real dispatcher and queue, and with a model of the pods and the recorder.
// A seed decides the job, the order of all steps, and the faults.

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "worker/coordinator/dispatcher.h"

namespace rankrun::worker::coordinator {
namespace {

void require(bool holds, std::string_view promise) {
  if (!holds) throw std::logic_error(fmt::format("broken: {}", promise));
}

// One rank and its uploader, in a pod of their own.
struct ModelPod {
  enum class Doing { Meeting, Asking, Computing, Ending, Waiting };

  std::deque<GroupOrder> down;
  std::deque<GroupNews> up;
  Doing doing = Doing::Meeting;
  int item = 0;
  std::optional<int> uploading;
  bool is_stopping = false;
};

class ItemSimulation final : private Effects, private Dispatcher::Owner {
 public:
  explicit ItemSimulation(unsigned seed) : random_(seed) {
    std::vector<ItemState> states(rules.items->count);
    for (int item = 0; item < rules.items->count; ++item) {
      if (chance(0.9)) continue;
      states[item] = ItemState::Succeeded;
      finished.insert(item);
    }
    dispatcher_.on_recorder(Recollection{.states = states});
  }

  // Until the recorder is told that no more will come, or the attempt fails.
  void run() {
    for (int steps = 0; !is_over_ && !failure; ++steps) {
      require(steps < 100'000, "the job ends");
      const int index = below(rules.layout.ranks);
      ModelPod& pod = pods_[index];
      if (chance(0.1)) {
        record();
      } else if (!pod.up.empty() && chance(0.5)) {
        dispatcher_.on_group(index, {index / size_, pop(pod.up)});
      } else if (!pod.down.empty() && chance(0.5)) {
        hear(index, pop(pod.down));
      } else {
        work(index);
      }
    }
  }

 private:
  bool chance(double probability) { return std::bernoulli_distribution(probability)(random_); }
  int below(int limit) { return static_cast<int>(random_() % limit); }

  template <typename Element>
  static Element pop(std::deque<Element>& queue) {
    Element first = std::move(queue.front());
    queue.pop_front();
    return first;
  }

  void send(PodRange pods, const ToPod& message) override {
    if (const auto* to = std::get_if<ToRecorder>(&message)) return take(std::get<Outcomes>(*to));
    for (ModelPod& pod : std::span(pods_).subspan(pods.first, pods.count)) {
      pod.down.push_back(std::get<ToGroup>(message).order);
    }
  }
  void tell_operator(Progress /*progress*/) override { require(false, "only its owner does"); }
  void wait_for_cause(int /*group*/, std::chrono::milliseconds /*time*/) override {}
  void on_met() override { require(!std::exchange(recorder_asks_, true), "the ranks meet once"); }
  void on_staged() override {}
  void survey(int /*group*/, Surveys::OnDone /*on_done*/) override {
    require(false, "no rank hangs");
  }
  void on_published(const Summary& /*summary*/) override {}
  void on_failure(const Blame& blame) override { failure = blame; }

  void record() {
    if (std::exchange(recorder_asks_, false)) dispatcher_.on_recorder(Recorded{});
  }

  void take(const Outcomes& outcomes) {
    is_over_ = outcomes.all.empty();
    recorder_asks_ = true;
    for (const ItemOutcome& outcome : outcomes.all) {
      const int item = outcome.item;
      require(!finished.contains(item), "an item ends once");
      require(outcome.tries == ++tries_[item], "every try is recorded, in order");
      require(outcome.tries <= rules.backoff_limit + 1, "tries keep to backoffLimit");
      require(!outcome.failure || --faults_of_[item] >= 0, "no bystander is charged");
      require(outcome.failure || std::ranges::count(outcome.records, std::to_string(item)) == size_,
              "an item succeeds only with every rank's outputs");
      if (outcome.is_final) finished.insert(item);
      if (outcome.failure) ++(outcome.is_final ? failed : retried);
    }
  }

  void hear(int index, const GroupOrder& order) {
    ModelPod& pod = pods_[index];
    match(
        order, [&](const Stop&) { pod.is_stopping = true; },
        [&](const Start&) {
          require(!bad_groups.contains(index / size_), "a bad GPU is not used again");
          pod.doing = ModelPod::Doing::Meeting;
        },
        [&](const Release&) { pod.doing = ModelPod::Doing::Asking; },
        [&](const Turn& turn) {
          pod.doing = turn.item ? ModelPod::Doing::Computing : ModelPod::Doing::Ending;
          pod.item = turn.item.value_or(0);
        },
        [](const auto&) { require(false, "nothing else is sent"); });
  }

  void work(int index) {
    using enum ModelPod::Doing;
    ModelPod& pod = pods_[index];
    if (pod.uploading && (pod.doing == Computing || pod.is_stopping || chance(0.3))) {
      return deliver(index);
    }
    const ModelPod::Doing doing = std::exchange(pod.doing, Waiting);
    if (std::exchange(pod.is_stopping, false)) {
      pod.up.emplace_back(Stopped{});
    } else if (doing == Computing && chance(fault_rate_)) {
      ++faults_of_[pod.item];
      pod.up.emplace_back(Failed{{chance(0.8) ? Reason::Signal : Reason::BadInput}});
    } else if (doing == Computing && size_ == 1 && chance(fault_rate_ / 8)) {
      bad_groups.insert(index);
      pod.up.emplace_back(Failed{{Reason::DeviceError}});
    } else if (doing == Computing) {
      pod.uploading = pod.item;
      pod.doing = Asking;
    } else if (doing != Waiting) {
      const Barrier last = doing == Asking ? Barrier::Next : Barrier::Done;
      pod.up.emplace_back(Arrive{doing == Meeting ? Barrier::Met : last});
    }
  }

  void deliver(int index) {
    ModelPod& pod = pods_[index];
    const int item = std::exchange(pod.uploading, std::nullopt).value();
    Delivery delivery{item, index % size_, std::to_string(item)};
    if (chance(fault_rate_ / 4)) {
      ++faults_of_[item];
      delivery.failure = Failure{Reason::StorageError};
    }
    pod.up.emplace_back(std::move(delivery));
  }

  std::mt19937 random_;
  const int size_ = 1 + below(3);
  const double fault_rate_ = 0.05 * below(5);

 public:
  const Rules rules{.layout = {size_ * (1 + below(4)), 1, size_},
                    .items = Items{.count = 1 + below(30), .max_failed = below(6)},
                    .backoff_limit = below(4)};
  std::set<int> finished;
  std::set<int> bad_groups;
  int failed = 0;
  int retried = 0;
  std::optional<Blame> failure;

 private:
  std::vector<ModelPod> pods_ = std::vector<ModelPod>(rules.layout.ranks);
  Dispatcher dispatcher_{rules, *this, *this};
  std::map<int, int> tries_;
  std::map<int, int> faults_of_;
  bool recorder_asks_ = false;
  bool is_over_ = false;
};

TEST(Dispatcher, EveryItemEndsOnceAndOnlyTheGuiltyAreCharged) {
  int hopeless = 0;
  int without_gpus = 0;
  int retried = 0;
  for (unsigned seed = 0; seed < 1500; ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    ItemSimulation world(seed);
    ASSERT_NO_THROW(world.run());
    retried += world.retried;
    if (world.failure) {
      ASSERT_EQ(world.failure->bad_gpus.size(), group_count(world.rules.layout));
      ++without_gpus;
    } else if (world.failed > world.rules.items->max_failed) {
      ++hopeless;
    } else {
      ASSERT_EQ(world.finished.size(), world.rules.items->count);
    }
  }
  // The faults do strike.
  EXPECT_GT(hopeless, 100);
  EXPECT_GT(without_gpus, 5);
  EXPECT_GT(retried, 1000);
}

}  // namespace
}  // namespace rankrun::worker::coordinator
