#include "worker/supervisor/stack_reader.h"

#include <sys/socket.h>

#include "common/base/plugin.h"
#include "worker/protocol/link.h"

namespace rankrun::worker::supervisor {

void StackReader::look(const Look& look, OnAnswer on_answer) {
  constexpr std::chrono::seconds kPatience(8);  // Less than the coordinator's.
  if (look.targets.empty()) return on_answer({});
  Question question{look.targets.size(), std::move(on_answer)};
  try {
    if (!link_) start();
  } catch (const Error& error) {
    return give_up(question, error.what());
  }
  Question& asked = questions_.emplace_back(std::move(question));
  asked.deadline = loop_.after(kPatience, [&asked] { give_up(asked, "reading takes too long"); });
  link_->send(frame<Look>(look));
}

void StackReader::start() {
  auto [ours, theirs] = net::socket_pair(SOCK_STREAM);
  process_.emplace(Process::Options{.arguments = {library_folder() + "/rankrun-stacks"},
                                    .descriptors = {theirs.get()},
                                    .has_own_group = true});
  const auto take = [this](const std::vector<Sighting>& sightings) {
    const OnAnswer on_answer = std::move(questions_.at(0).on_answer);
    questions_.pop_front();
    if (on_answer) on_answer(sightings);
  };
  link_.emplace(loop_, std::move(ours), read_messages<std::vector<Sighting>>(take),
                [this](const std::string&) {
                  std::deque<Question> unanswered = std::exchange(questions_, {});
                  link_.reset();
                  for (Question& question : unanswered) give_up(question, "the reader has ended");
                });
}

void StackReader::give_up(Question& question, const std::string& why) {
  const Sighting blind{.stack = {.summary = fmt::format("unknown ({})", why)}};
  if (const OnAnswer on_answer = std::exchange(question.on_answer, nullptr)) {
    on_answer(std::vector(question.targets, blind));
  }
}

}  // namespace rankrun::worker::supervisor
