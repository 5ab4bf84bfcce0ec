// Plays the supervisors of all pods but pod 0, with the real ones' lines to the operator and the
// coordinator. They have no ranks: each says what those of a command under MPICH would make it say.
// When all have each other's addresses, a rank fails, and the second attempt runs to its end.
//
// Standard input has the plan, as JSON. Standard output gets the seconds of each step.

#include <nlohmann/json.hpp>

#include <deque>
#include <iostream>

#include "common/base/error.h"
#include "tests/bench/programs/one_heap.h"
#include "worker/coordinator/client.h"
#include "worker/coordinator/coordinator.h"
#include "worker/output/report.h"
#include "worker/supervisor/operator_line.h"

namespace rankrun::worker {
namespace {

using namespace std::chrono_literals;

// As rank/session.cc and output/job_committer.cc pass them, with the program's two in between.
constexpr std::array kBarriers{Barrier::Bound,  Barrier::Met,    Barrier::Next,  Barrier::Mpi,
                               Barrier::Mpi,    Barrier::Gather, Barrier::Plain, Barrier::Gather,
                               Barrier::Commit, Barrier::Commit, Barrier::Plain, Barrier::Done};
enum Step : size_t { kBind = 0, kExchange = 3, kCompute = 4, kReturn = 5, kStage = 7 };

struct Simulation {
  const Json plan = Json::parse(std::cin);
  const int pods = static_cast<int>(plan.at("podUids").size());
  const int ranks_per_pod = plan.at("ranksPerPod");
  const std::vector<RankRun> ranks{{ranks_per_pod, 1, (pods - 1) * ranks_per_pod}};
  net::EventLoop loop;
  int computing = 0;
  int succeeded = 0;
};

class SimulatedPod {
 public:
  SimulatedPod(Simulation& all, int index)
      : all_(all),
        caller_{all.plan.at("namespace"), all.plan.at("name"), all.plan.at("uid"), index,
                all.plan.at("podUids").at(index)},
        line_(all.loop, {all.plan.at("operator"), all.plan.at("token")}, all.pods) {
    locate();
  }

  void on_tick() {
    if (!has_joined_) return;
    if (client_->count_silence() == coordinator::kSilentTicks)
      throw Error(Reason::PodLost, "the coordinator is silent");
    if (++ticks_ % coordinator::ticks_between_beats(all_.pods) == 0) client_->send(Beat{});
  }

  void fail() {
    tell(Failed{{Reason::Signal, "the rank was killed", ranks().front(), name_, name_}});
  }

 private:
  std::vector<int> ranks() const {
    return ranks_in({{caller_.pod_index * all_.ranks_per_pod, 1, all_.ranks_per_pod}});
  }

  void tell(GroupNews news) { client_->send(FromGroup{0, std::move(news)}); }

  void locate_after(net::EventLoop::Clock::duration pause) {
    has_joined_ = false;
    pause_ = all_.loop.after(pause, [this] { locate(); });
  }

  void locate() {
    client_.reset();
    line_.locate({caller_}, [this](const Location& location) {
      if (location.verdict != Verdict::Proceed) {
        throw Error(Reason::SystemError, "{}", location.explanation);
      }
      if (location.attempt != ended_attempt_) return join(location);
      locate_after(supervisor::pause_for_next_attempt(ended_at_, all_.pods));
    });
  }

  void join(const Location& location) {
    attempt_ = location.attempt;
    step_ = 0;
    const auto on_welcome = [this] {
      has_joined_ = true;
      arrive();
    };
    const auto on_close = [this](const std::string& why) {
      if (has_joined_) throw Error(Reason::PodLost, "{} lost the coordinator: {}", name_, why);
      if (attempt_ != ended_attempt_) return locate_after(supervisor::least_pause(all_.pods));
      if (attempt_ == 1) locate_after({});
    };
    client_.emplace(all_.loop, location.coordinator,
                    coordinator::Member{caller_.pod_index, name_, name_}, location.ticket,
                    coordinator::Client::Callbacks{
                        on_welcome, [this](const ToPod& message) { on(message); }, on_close},
                    all_.plan.at("address"));
  }

  void on(const ToPod& message) {
    if (const auto* end = std::get_if<End>(&message)) return on_end(*end);
    const auto* to_group = std::get_if<ToGroup>(&message);
    if (to_group == nullptr) return;
    if (const auto* entries = std::get_if<Entries>(&to_group->order)) {
      // To unpack them all, which real pods do side by side, would be most of this process's work.
      std::string_view packed = entries->packed;
      entries_ = wire::take<uint32_t>(packed);
      return;
    }
    if (step_ == kExchange) {
      if (entries_ != all_.pods) throw Error(Reason::SystemError, "{} lacks addresses", name_);
      ++all_.computing;
    }
    if (++step_ != kCompute || attempt_ > 1) arrive();
  }

  void on_end(const End& end) {
    ended_attempt_ = attempt_;
    ended_at_ = net::EventLoop::Clock::now();
    has_joined_ = false;
    if (end.is_published) {
      ++all_.succeeded;
    } else if (attempt_ > 1 || !end.failure || end.failure->reason != Reason::Signal) {
      throw Error(Reason::SystemError, "{}", describe(end.failure.value_or(Failure{})));
    } else {
      client_->send(Lines{});
      locate_after(2s);  // Or when the coordinator hangs up.
    }
  }

  void arrive() {
    if (step_ == kBind && caller_.pod_index == all_.pods - 1) {
      tell(Put{"hosts", std::to_string(all_.pods)});
    }
    if (step_ == kExchange) {
      tell(Put{fmt::format("pmi/-allgather-1-{}", ranks().front()),
               fmt::format("{:032x}", caller_.pod_index)});
    }
    Arrive arrival{kBarriers.at(step_)};
    for (const int rank : ranks()) {
      if (step_ == kExchange) tell(MpiUse{rank, 1});
      // A module's ranks tell of their collectives too.
      if (step_ == kCompute) tell(Standing{rank, {}, {{"1", all_.ranks, false, false, 1, 1, 1}}});
      if (step_ == kReturn) tell(MpiUse{rank, 1, 1, true});
      if (arrival.barrier == Barrier::Gather) {
        arrival.parts.push_back(step_ == kStage ? stage_output(rank) : "");
      }
    }
    tell(std::move(arrival));
  }

  // Returns the rank's record. No file is written.
  std::string stage_output(int rank) {
    const std::string uri = all_.plan.at("outputs").get<std::string>() + std::to_string(rank);
    client_->send(Staging{uri});
    client_->send(Staging{uri, uri + ".staged"});
    output::RankRecord record{rank, name_, name_, "cpu"};
    for (const char* stage : {"meet", "fetch", "load", "call", "upload"}) {
      record.timings[stage] = 1.0 / 3;
    }
    record.outputs = {{uri, 32, "00000000"}};
    return text_of(record);
  }

  Simulation& all_;
  const Caller caller_;
  const std::string name_ = fmt::format("simulated-{}", caller_.pod_index);
  supervisor::OperatorLine line_;
  std::optional<coordinator::Client> client_;
  net::EventLoop::Handle pause_;
  net::EventLoop::Clock::time_point ended_at_;
  int ticks_ = 0;
  int attempt_ = 0;
  int ended_attempt_ = 0;
  size_t step_ = 0;
  int64_t entries_ = 0;
  bool has_joined_ = false;
};

void simulate() {
  keep_freed_memory();
  Simulation all;
  const int simulated = all.pods - 1;
  Stopwatch stopwatch;
  std::deque<SimulatedPod> pods;
  for (int index = 1; index < all.pods; ++index) pods.emplace_back(all, index);
  const net::Ticker ticker(all.loop, [&] { std::ranges::for_each(pods, &SimulatedPod::on_tick); });

  Json seconds;
  all.loop.run_until([&] { return all.computing == simulated; });
  seconds["start"] = stopwatch.lap();
  pods.back().fail();
  all.loop.run_until([&] { return all.computing == 2 * simulated; });
  seconds["restart"] = stopwatch.lap();
  all.loop.run_until([&] { return all.succeeded == simulated; });
  seconds["commit"] = stopwatch.lap();
  std::cout << seconds << '\n';
}

}  // namespace
}  // namespace rankrun::worker

int main() { rankrun::worker::simulate(); }  // NOLINT(bugprone-exception-escape)
