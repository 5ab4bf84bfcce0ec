#include "worker/rendezvous/item_messages.h"

#include <algorithm>

namespace rankrun {
namespace {

std::string text_of(std::optional<int> number) { return number ? std::to_string(*number) : ""; }

std::string text_of(const std::optional<Failure>& failure) {
  return failure ? encode(*failure) : "";
}

std::optional<int> number_at(const Message& message, size_t index) {
  return message.field(index).empty() ? std::nullopt : std::optional(message.number(index));
}

std::optional<Failure> failure_at(const Message& message, size_t index) {
  const std::string& text = message.field(index);
  return text.empty() ? std::nullopt : std::optional(decode_failure(text));
}

}  // namespace

Message addressed(int crew, const Message& message) {
  return {Kind::Addressed, {text_of(crew), encode(message)}};
}

std::pair<int, Message> opened(const Message& addressed) {
  return {addressed.number(0), decode_message(addressed.field(1))};
}

Message release_message(const Turn& turn) {
  return {Kind::Release, {text_of(turn.item), text_of(turn.next), turn.lease}};
}

Turn turn_of(const Message& release) {
  return {number_at(release, 0), number_at(release, 1), release.field(2)};
}

Message delivered_message(const Delivery& delivery) {
  const auto& [item, rank, record, failure] = delivery;
  return {Kind::Delivered, {text_of(item), text_of(rank), record, text_of(failure)}};
}

Delivery delivery_of(const Message& delivered) {
  return {delivered.number(0), delivered.number(1), delivered.field(2), failure_at(delivered, 3)};
}

std::string encode(const ItemOutcome& outcome) {
  Message message{.fields = {text_of(outcome.item), text_of(outcome.crew), text_of(outcome.tries),
                             outcome.is_final ? "1" : "0", text_of(outcome.failure)}};
  message.fields.insert(message.fields.end(), outcome.records.begin(), outcome.records.end());
  return encode(message);
}

ItemOutcome decode_outcome(std::string_view text) {
  const Message message = decode_message(text);
  return {.item = message.number(0),
          .crew = message.number(1),
          .tries = message.number(2),
          .is_final = message.number(3) != 0,
          .failure = failure_at(message, 4),
          .records = {message.fields.begin() + 5, message.fields.end()}};
}

std::string encode(const Recollection& recollection) {
  Message message{.fields = {recollection.lease, ""}};
  for (const ItemState state : recollection.states) message.fields[1] += std::to_underlying(state);
  for (const auto& [item, tries] : recollection.failed_tries) {
    message.fields.insert(message.fields.end(), {text_of(item), text_of(tries)});
  }
  return encode(message);
}

Recollection decode_recollection(std::string_view text) {
  const Message message = decode_message(text);
  Recollection recollection{.lease = message.field(0)};
  for (const char state : message.field(1)) recollection.states.push_back(ItemState{state});
  for (size_t index = 2; index < message.fields.size(); index += 2) {
    recollection.failed_tries[message.number(index)] = message.number(index + 1);
  }
  return recollection;
}

}  // namespace rankrun
