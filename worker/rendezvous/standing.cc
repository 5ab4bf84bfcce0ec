#include "worker/rendezvous/standing.h"

#include <utility>

namespace rankrun {
namespace {

// Where the run of ranks that starts at `begin`, and goes on in equal steps, ends.
size_t end_of_run(const std::vector<int>& ranks, size_t begin, int step) {
  size_t end = begin + 1;
  while (end < ranks.size() && ranks[end] - ranks[end - 1] == step) ++end;
  return end;
}

// As first, step and count: a group is usually a few such runs, however large it is.
std::string encode_ranks(const std::vector<int>& ranks) {
  Message runs;
  for (size_t begin = 0, end = 0; begin < ranks.size(); begin = end) {
    const int step = begin + 1 < ranks.size() ? ranks[begin + 1] - ranks[begin] : 1;
    end = end_of_run(ranks, begin, step);
    runs.fields.insert(runs.fields.end(), {std::to_string(ranks[begin]), std::to_string(step),
                                           std::to_string(end - begin)});
  }
  return encode(runs);
}

Message nested(std::string_view bytes) {
  return take_message(bytes, kMaxMessageBytes).value_or(Message{});
}

int within_world(int64_t rank, int world_size) {
  if (rank >= 0 && rank < world_size) return static_cast<int>(rank);
  throw Error(Reason::SystemError, "a standing names rank {} in a world of {}", rank, world_size);
}

std::vector<int> decode_ranks(const Message& runs, int world_size) {
  std::vector<int> ranks;
  for (size_t run = 0; run < runs.fields.size(); run += 3) {
    const int64_t first = runs.number(run);
    const int64_t step = runs.number(run + 1);
    for (int index = 0, count = runs.number(run + 2); index < count; ++index) {
      within_world(std::ssize(ranks), world_size);
      ranks.push_back(within_world(first + index * step, world_size));
    }
  }
  return ranks;
}

std::string encode(const Tally& tally) {
  Message message{.fields = {tally.group, encode_ranks(tally.members),
                             tally.is_messages ? "1" : "0", std::to_string(tally.count),
                             tally.digest, tally.is_pending ? "1" : "0"}};
  for (const auto& [first, call] : tally.recent) {
    message.fields.insert(message.fields.end(), {std::to_string(first), call});
  }
  return encode(message);
}

Tally decode_tally(const Message& message, int world_size) {
  Tally tally{.group = message.field(0),
              .members = decode_ranks(nested(message.field(1)), world_size),
              .is_messages = message.number(2) != 0,
              .count = message.wide_number(3),
              .digest = message.field(4),
              .is_pending = message.number(5) != 0};
  for (size_t run = 6; run < message.fields.size(); run += 2) {
    tally.recent.push_back({message.wide_number(run), message.field(run + 1)});
  }
  return tally;
}

}  // namespace

Message standing_message(const Standing& standing) {
  Message message{
      Kind::Standing,
      {std::to_string(standing.rank), std::to_string(std::to_underlying(standing.activity))}};
  for (const Tally& tally : standing.tallies) message.fields.push_back(encode(tally));
  return message;
}

Standing standing_of(const Message& message, int world_size) {
  Standing standing{within_world(message.number(0), world_size),
                    static_cast<Activity>(message.number(1))};
  for (size_t index = 2; index < message.fields.size(); ++index) {
    standing.tallies.push_back(decode_tally(nested(message.field(index)), world_size));
  }
  return standing;
}

}  // namespace rankrun
