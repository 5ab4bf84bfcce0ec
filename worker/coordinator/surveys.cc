#include "worker/coordinator/surveys.h"

#include <algorithm>
#include <iterator>

namespace rankrun::worker::coordinator {

void Surveys::ask(std::optional<int> group, OnDone on_done, int ticks) {
  const auto [first, count] = group ? ranks_of_group(layout_, *group) : RankRange{0, layout_.ranks};
  const int first_pod = pod_of_rank(layout_, first);
  const int last_pod = pod_of_rank(layout_, first + count - 1);
  Survey& survey = open_[++made_] = {group, std::move(on_done), ticks};
  for (int pod = first_pod; pod <= last_pod; ++pod) survey.awaited.insert(pod);
  send_({first_pod, last_pod - first_pod + 1}, AskStacks{made_, group});
}

void Surveys::take(int pod_index, const Stacks& answer) {
  const auto survey = open_.find(answer.survey);
  if (survey == open_.end() || survey->second.awaited.erase(pod_index) == 0) return;
  Stacks& found = survey->second.found;
  std::ranges::copy(answer.all, std::back_inserter(found.all));
  std::ranges::copy(answer.waits, std::back_inserter(found.waits));
  if (survey->second.awaited.empty()) finish(answer.survey);
}

void Surveys::on_tick() {
  std::vector<int> due;
  for (auto& [number, survey] : open_) {
    if (survey.ticks_left-- == 0) due.push_back(number);
  }
  for (const int number : due) finish(number);
}

void Surveys::finish(int number) {
  Survey survey = std::move(open_.extract(number).mapped());
  const auto& group = survey.group;
  for (const int pod : survey.awaited) {
    const auto [first, count] =
        group ? ranks_of_group_in_pod(layout_, *group, pod) : ranks_of_pod(layout_, pod);
    const int offset = group ? ranks_of_group(layout_, *group).first : 0;
    Stack& silent =
        survey.found.all.emplace_back(Stack{.summary = "unknown (the pod does not answer)"});
    for (int rank = first; rank < first + count; ++rank) silent.ranks.push_back(rank - offset);
  }
  merge(survey.found.all);
  survey.on_done(std::move(survey.found));
}

}  // namespace rankrun::worker::coordinator
