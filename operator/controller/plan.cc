#include "operator/controller/plan.h"

#include <algorithm>

#include "common/api/uris.h"
#include "common/policy/deadlines.h"
#include "common/policy/lifecycle.h"
#include "common/policy/restarts.h"
#include "operator/controller/diagnosis.h"
#include "operator/controller/names.h"
#include "operator/controller/placement.h"
#include "operator/controller/spares.h"

namespace rankrun::controller {
namespace {

Pods present(Pods pods) {
  std::erase(pods, nullptr);
  return pods;
}

bool has_node(const PodPointer& pod) { return !pod->node.empty(); }

class Planner {
 public:
  Planner(const JobRecord& record, const Pods& pods, const Notes& notes, Time now,
          std::chrono::seconds placement_timeout)
      : record_(record),
        spec_(record.job->spec),
        pods_(pods),
        notes_(notes),
        now_(now),
        placement_timeout_(placement_timeout) {}

  Plan run() && {
    if (record_.deleting) return plan_;
    status_.observed_generation = record_.generation;
    policy::follow_spec(status_, spec_, now_);
    if (!record_.invalid.empty()) fail({Reason::InvalidSpec, record_.invalid});
    if (spec_.spares > 0 && !record_.kueue_labels.empty()) {
      fail({Reason::InvalidSpec, "spec.spares: cannot be used with Kueue"});
    }
    if (policy::is_active(status_)) tend_pods();
    if (status_.phase == Phase::Running) tend_spares();
    if (is_terminal(status_.phase)) expire();
    remove_unwanted_pods();
    tend_groups();
    return plan_;
  }

 private:
  void fail(Failure failure) { policy::fail(status_, std::move(failure), now_); }
  void wake_at(Time time) { plan_.wake = std::min(time, plan_.wake.value_or(time)); }

  void tend_pods() {
    // First, since such pods cannot say what has become of them.
    if (std::ranges::any_of(present(current_pods()), &PodRecord::is_foreign)) {
      policy::change_release(status_, spec_, now_);
      if (!policy::is_active(status_)) return;
    }
    if (const auto loss = lost_pods(present(current_pods()), spec_, status_, now_)) {
      lose(*loss);
      if (!policy::is_active(status_)) return;
    }
    if (status_.missing_pod) wake_at(status_.missing_pod->since + kLongestSilence);
    if (!status_.scheduled_time) follow_queue();
    if (!status_.scheduled_time && !status_.spares.empty()) fill_places();
    if (!status_.scheduled_time && is_held_to_domain()) leave_empty_domain();

    Pods current = current_pods();
    std::vector<int> missing;
    for (int index = 0; index < std::ssize(current); ++index) {
      if (!current[index]) missing.push_back(index);
    }
    current = present(std::move(current));

    if (!missing.empty() && notes_.refusal && notes_.refusal->permanent) {
      return fail({Reason::InvalidSpec, notes_.refusal->message});
    }
    if (!status_.scheduled_time && missing.empty() && std::ranges::all_of(current, has_node) &&
        !awaits_checkpoint()) {
      status_.scheduled_time = std::max(now_, status_.restart_time.value_or(now_));
    }
    // A pool's ranks never meet. It lasts, so only failures in a row count against it.
    if (!spec_.holds.empty() && status_.scheduled_time && missing.empty() && !status_.missing_pod &&
        std::ranges::all_of(current, &PodRecord::is_ready)) {
      policy::meet(status_, now_);
      status_.failures = 0;
    }
    if (const auto deadline = policy::enforce_deadlines(status_, spec_, now_)) wake_at(*deadline);
    if (!policy::is_active(status_) || gives_pods_up(current)) return;

    if (missing.empty() || !status_.scheduled_time) explain_wait(current, missing.empty());
    if (!missing.empty()) supply(std::move(missing));
  }

  bool has_met(int index) const { return generation_of(status_, index) < status_.met_attempt; }

  void fill_places() {
    std::vector<int> places;
    for (int index = 0; const PodPointer& pod : current_pods()) {
      if (!has_met(index) && (!pod || !has_node(pod))) places.push_back(index);
      ++index;
    }
    plan_.knock = call_spares(status_, pods_, places);
  }

  // Whether a replacement can go only where the job's first pods went.
  bool is_held_to_domain() const {
    const std::optional<Topology>& topology = spec_.scheduling.topology;
    return topology && !status_.replaced_pods.empty() &&
           (topology->is_required || kueue_keeps_topology(spec_, !status_.queue.empty()));
  }

  // Pods that linger on a dead rack would hold their replacements to it. Kueue sees to its own.
  void leave_empty_domain() {
    if (kueue_keeps_topology(spec_, !status_.queue.empty())) return;
    if (std::ranges::any_of(present(current_pods()), has_node)) return;
    if (status_.attempt > record_.status.attempt) --status_.attempt;  // The loss has begun one.
    policy::renew_pods(status_);
  }

  // They come only while the ranks run, so as not to take the room of a pod that is needed.
  void tend_spares() {
    if (!lacks_spares(status_, spec_, pods_)) return;
    if (const Time due = notes_.spares_tried + kSparePause; now_ < due) return wake_at(due);
    plan_.create_spares = renew_spares(status_, spec_, pods_);
  }

  // Pods that were told to stop may be storing a last one. A pod that stays would wait with them.
  bool awaits_checkpoint() {
    if (!spec_.checkpoint || status_.met_attempt == 0) return false;
    for (int index = 0; index < pod_count(spec_); ++index) {
      if (has_met(index)) return false;
    }
    return std::ranges::any_of(pods_, [this](const PodPointer& pod) {
      const bool may_save = pod->deleting && now_ < pod->grace_end && !pod->finished &&
                            !pod->node_lost && pod->obstacle == Obstacle::None;
      if (may_save) wake_at(pod->grace_end);
      return may_save;
    });
  }

  void lose(const Loss& loss) {
    const Pods current = current_pods();
    std::map<int, std::string> nodes;
    for (const int index : loss.indices) nodes[index] = current[index]->node;
    // Kueue takes only a replacement like the old pod.
    if (loss.failure.reason != Reason::OutOfMemory && status_.queue.empty()) {
      policy::count_losses(status_, nodes);
    }
    std::optional<Failure> by_items;
    for (const int index : loss.indices) {
      const PodRecord& pod = *current[index];
      if (pod.oom_items.empty()) continue;
      Failure failure = *pod.failure;
      if (policy::charge_items(status_, spec_, pod.oom_items, failure)) by_items = failure;
    }
    if (by_items) {
      policy::lose_pods_to_items(status_, spec_, loss.indices, *by_items, now_);
    } else {
      policy::lose_pods(status_, spec_, loss.indices, loss.failure, now_);
    }
  }

  bool is_grouped() const { return spec_.scheduling.scheduler || !status_.queue.empty(); }
  std::string current_group() const { return group_name(*record_.job, status_.pod_generation); }

  // A replacement keeps the group's quota and its place in the queue, if the group can take it.
  void follow_queue() {
    const auto label = record_.kueue_labels.find(kueue::kQueueLabel);
    const std::string queue = label == record_.kueue_labels.end() ? "" : label->second;
    bool needs_new_group = std::exchange(status_.queue, queue) != queue && has_begun_pods();
    for (const PodPointer& pod : lingering_pods()) {
      const std::optional<Time> hopeless = kueue::hopeless_from(*pod);
      if (hopeless && *hopeless <= now_) needs_new_group = true;
      if (hopeless && *hopeless > now_) wake_at(*hopeless);
    }
    // Kueue takes only a replacement like the old pod, which did not keep off its own node.
    needs_new_group |= std::ranges::any_of(pods_, [&](const PodPointer& pod) {
      return pod->held && pod->group == current_group() && status_.bad_nodes.contains(pod->node);
    });
    if (needs_new_group) policy::renew_pods(status_);
  }

  bool has_begun_pods() const {
    return record_.status.start_time && record_.status.pod_generation == status_.pod_generation;
  }

  // Those that are replaced, but that Kueue still counts.
  Pods lingering_pods() const {
    Pods lingering;
    const std::string group = current_group();
    std::ranges::copy_if(pods_, std::back_inserter(lingering), [&](const PodPointer& pod) {
      return kueue::takes_a_place(*pod) && pod->group == group &&
             pod->generation < generation_of(status_, pod->index);
    });
    return lingering;
  }

  bool gives_pods_up(const Pods& current) {
    const Scheduling& scheduling = spec_.scheduling;
    // The nodes that are left may have no place at all, for a queue or a lone pod either.
    const bool is_leaving = policy::is_leaving_gpus(status_);
    // Nor may the job's domain, while another has room for all. A pool's other pods serve on.
    const bool may_move = is_held_to_domain() && spec_.holds.empty();
    const bool is_patient = (is_grouped() || !spec_.holds.empty()) && !is_leaving && !may_move;
    const std::chrono::seconds timeout(
        scheduling.placement_timeout_seconds.value_or(is_patient ? 0 : placement_timeout_.count()));
    const auto has_obstacle = [](const PodPointer& pod) {
      return pod->obstacle == Obstacle::Unschedulable || pod->obstacle == Obstacle::Gated ||
             pod->obstacle == Obstacle::Queued;
    };
    // Pods that are only slow to be made or scheduled start no clock, and cause no write.
    const bool is_blocked =
        status_.partly_placed_time || notes_.refusal || std::ranges::any_of(current, has_obstacle);
    const bool is_partly_placed = !status_.scheduled_time && is_blocked &&
                                  (is_leaving || std::ranges::any_of(current, has_node));
    const int attempt = status_.attempt;
    const std::optional<Time> due = policy::enforce_placement(
        status_, record_.job->uid, is_partly_placed, timeout, now_, may_move);
    if (due) wake_at(*due);
    if (status_.attempt != attempt) wake_at(*status_.restart_time);
    return status_.attempt != attempt || !policy::is_active(status_);
  }

  void tend_groups() {
    const std::string group =
        is_grouped() && status_.phase != Phase::Suspended ? current_group() : "";
    plan_.release = kueue::release(pods_, group, is_terminal(status_.phase), now_);
    if (plan_.release.wake) wake_at(*plan_.release.wake);
    if (policy::is_active(status_))
      plan_.group = spec_.scheduling.topology ? current_group() : group;
  }

  // By index, with null for a pod that is not known.
  Pods current_pods() const {
    Pods current(pod_count(spec_));
    const auto place = [&](const PodPointer& named) {
      const PodPointer pod = as_placed(named, status_);
      if (pod->generation == generation_of(status_, pod->index) &&
          pod->index < std::ssize(current)) {
        current[pod->index] = pod;
      }
    };
    std::ranges::for_each(pods_, place);
    if (notes_.lost) place(notes_.lost);
    return current;
  }

  // No worker joins an attempt before scheduled_time is stored. Until then a missing pod can be
  // made with no harm; after it, the pod is either lost or not in the cache yet.
  void supply(std::vector<int> missing) {
    if (status_.scheduled_time) {
      plan_.look_up = missing.front();
    } else if (status_.restart_time > now_) {
      wake_at(*status_.restart_time);
    } else if (notes_.refusal && now_ < notes_.refusal->retry_at) {
      wake_at(notes_.refusal->retry_at);
    } else {
      std::set<int> taken;
      for (const PodPointer& pod : lingering_pods()) taken.insert(pod->index);
      std::erase_if(missing, [&](int index) { return taken.contains(index); });
      plan_.create = std::move(missing);
    }
  }

  void explain_wait(const Pods& current, bool all_exist) {
    if (!policy::is_starting(status_) || status_.missing_pod) return;
    if (status_.restart_time > now_) return wake_at(*status_.restart_time);
    const Wait wait = what_is_awaited(current, all_exist, notes_.refusal, spec_, status_);
    Status explained = status_;
    policy::wait_for(explained, wait.reason, wait.message, now_);
    if (status_ != record_.status || now_ >= notes_.status_written + kQuietTime) {
      status_ = std::move(explained);
    } else if (explained != status_) {
      wake_at(notes_.status_written + kQuietTime);
    }
  }

  void expire() {
    std::optional<Time> expiry = policy::expiry_time(status_, spec_);
    if (expiry && may_record_failure()) {
      expiry = std::max(*expiry, *status_.completion_time + kExitGrace);
    }
    plan_.remove_job = expiry && *expiry <= now_;
    if (expiry && !plan_.remove_job) wake_at(*expiry);
  }

  // Its pods ask for the cause before they write it down.
  bool may_record_failure() const {
    const auto runs = [](const PodPointer& pod) { return !pod->finished && !pod->deleting; };
    return status_.phase == Phase::Failed && failure_record_uri(*record_.job) &&
           std::ranges::any_of(pods_, runs);
  }

  void remove_unwanted_pods() {
    for (const PodPointer& pod : pods_) {
      const std::optional<Time> due = removal_time(*as_placed(pod, status_));
      if (due && *due <= now_) plan_.remove.push_back(pod);
      if (due && *due > now_) wake_at(*due);
      if (due && *due > now_ && is_overdue() && !pod->is_overdue) plan_.stop.push_back(pod);
    }
  }

  // Then the workers do not know that the job has ended.
  bool is_overdue() const {
    return status_.failure && (status_.failure->reason == Reason::StartDeadline ||
                               status_.failure->reason == Reason::DeadlineExceeded);
  }

  std::optional<Time> removal_time(const PodRecord& pod) const {
    // A pod of a later generation shows that the job, not the pod, is out of date.
    const int generation = generation_of(status_, pod.index);
    if (pod.deleting || pod.generation > generation) return std::nullopt;
    if (pod.generation < generation || status_.phase == Phase::Suspended) return now_;
    if (is_former_spare(pod, status_, spec_)) return now_;
    if (!is_terminal(status_.phase) || pod.finished) return std::nullopt;

    // A pod that shows as starting may have run already: the kubelet reports late.
    const bool never_started = status_.phase == Phase::Failed && pod.obstacle > Obstacle::Starting;
    const Condition* finished = find_condition(status_, "Finished");
    if (never_started || finished == nullptr) return now_;
    return finished->last_transition_time + kExitGrace;
  }

  const JobRecord& record_;
  const Spec& spec_;
  const Pods& pods_;
  const Notes& notes_;
  const Time now_;
  const std::chrono::seconds placement_timeout_;
  Plan plan_{.status = record_.status};
  Status& status_ = plan_.status;
};

}  // namespace

Plan plan_job(const JobRecord& record, const Pods& pods, const Notes& notes, Time now,
              std::chrono::seconds placement_timeout) {
  return Planner(record, pods, notes, now, placement_timeout).run();
}

}  // namespace rankrun::controller
