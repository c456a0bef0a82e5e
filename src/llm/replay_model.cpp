#include "llm/replay_model.hpp"

#include <fmt/core.h>

#include "base/cancel.hpp"
#include "base/source_text.hpp"
#include "llm/dialect.hpp"
#include "llm/json_fields.hpp"
#include "problem/source_file.hpp"

namespace winnow::llm {
namespace {

struct ScriptedCall {
  std::string name;
  Json arguments = Json::object();
  std::string kernel_file;
};

struct ScriptedTurn {
  std::string reasoning;
  std::string text;
  std::vector<ScriptedCall> calls;
};

ScriptedTurn read_scripted_turn(const Json& json) {
  ScriptedTurn turn;
  Json::array_t calls;
  read_fields(json, [&](const auto& field) {
    field("reasoning", turn.reasoning);
    field("text", turn.text);
    field("calls", calls);
  });
  for (const Json& entry : calls) {
    ScriptedCall& call = turn.calls.emplace_back();
    read_fields(entry, [&call](const auto& field) {
      field("name", call.name);
      field("arguments", call.arguments);
      field("kernel_file", call.kernel_file);
    });
    if (call.name.empty()) throw base::UsageError("a call has no name");
    if (!call.kernel_file.empty() && !call.arguments.is_object()) {
      throw base::UsageError("with a kernel_file, the arguments must be an object");
    }
  }
  return turn;
}

std::string fill_in(std::string name, std::string_view placeholder, const std::string& value) {
  const std::size_t at = name.find(placeholder);
  return at == std::string::npos ? name : name.replace(at, placeholder.size(), value);
}

class ReplayModel : public Model {
 public:
  explicit ReplayModel(const base::Path& script) : folder_(std::filesystem::absolute(script).parent_path()) {
    const auto json = base::parse_json(
        base::decode_text(script.string(), base::read_user_file(script, base::kMaxJsonBytes)));
    if (!json) throw base::UsageError(script.string() + " is not JSON: " + json.error().message);
    std::string place = script.string();
    try {
      Json::array_t turns;
      read_fields(json->is_array() ? Json{{"turns", *json}} : *json, [&](const auto& field) {
        field("turns", turns);
        field("delay_seconds", delay_seconds_);
      });
      for (const Json& turn : turns) {
        place = fmt::format("{}, turn {}", script.string(), turns_.size() + 1);
        turns_.push_back(read_scripted_turn(turn));
      }
    } catch (const base::UsageError& error) {
      throw base::UsageError(place + ": " + error.what());
    }
  }

  bool scripted() const override { return true; }

  Completion complete(const Conversation& conversation, const Notice& /*notice*/) override {
    if (conversation.turn >= turns_.size()) {
      return ModelError{ModelError::Kind::ScriptEnded, "the script has no more replies"};
    }
    base::sleep_for(delay_seconds_);
    const ScriptedTurn& turn = turns_[conversation.turn];
    Reply reply{turn.reasoning, turn.text};
    for (const ScriptedCall& call : turn.calls) {
      Json arguments = call.arguments;
      if (!call.kernel_file.empty()) {
        const std::string name = fill_in(fill_in(call.kernel_file, "{backend}", conversation.backend),
                                         "{problem}", conversation.problem);
        try {
          arguments["kernel_code"] = problem::read_source(folder_ / name).text;
        } catch (const base::UsageError& error) {
          return ModelError{ModelError::Kind::Permanent, error.what()};
        }
      }
      const std::string id = fmt::format("call_{}_{}", conversation.turn, reply.calls.size());
      reply.calls.push_back({id, call.name, arguments_text(arguments)});
    }
    return reply;
  }

 private:
  base::Path folder_;
  std::vector<ScriptedTurn> turns_;
  double delay_seconds_ = 0;
};

}  // namespace

std::unique_ptr<Model> make_replay_model(const base::Path& script) {
  return std::make_unique<ReplayModel>(script);
}

}  // namespace winnow::llm
