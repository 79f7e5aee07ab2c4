#include "api/e2b/builds/definition.h"

#include <array>

#include "api/v1/fields.h"
#include "base/text/units.h"

namespace unclone::api::builder {
namespace {

using v1::Fields;

/// Linux takes no single argument of 128 KiB.
constexpr std::size_t kLongestArgument = 120 * kKiB;

struct InstructionForm {
  std::string_view name;
  Instruction::Kind kind;
  std::size_t least;
  /// 0 for any number of pairs.
  std::size_t most;
};

constexpr std::array kInstructionForms = {
    InstructionForm{"run", Instruction::Kind::run, 1, 2},
    InstructionForm{"copy", Instruction::Kind::copy, 2, 4},
    InstructionForm{"add", Instruction::Kind::copy, 2, 4},
    InstructionForm{"env", Instruction::Kind::env, 2, 0},
    InstructionForm{"arg", Instruction::Kind::env, 2, 0},
    InstructionForm{"workdir", Instruction::Kind::workdir, 1, 1},
    InstructionForm{"user", Instruction::Kind::user, 1, 1},
};

Result<std::vector<std::string>> read_arguments(const Fields& step, const InstructionForm& form) {
  const auto fits = [](const Json& one) {
    return v1::is_plain_text(one) && one.get_ref<const std::string&>().size() <= kLongestArgument;
  };
  const Json* const list = step.find("args");
  if (list == nullptr || !list->is_array() || !std::ranges::all_of(*list, fits)) {
    return fail(Fault::invalid, "args must be a list of strings of up to {}, with no NUL",
                format_size(kLongestArgument));
  }
  auto arguments = list->get<std::vector<std::string>>();
  const std::size_t count = arguments.size();
  if (count < form.least || (form.most == 0 ? count % 2 != 0 : count > form.most))
    return fail(Fault::invalid, "a step of type {} cannot have {} args", form.name, count);
  arguments.resize(std::max(count, form.most));
  return arguments;
}

Result<Instruction> read_instruction(const Json& json) {
  const Fields step = TRY(Fields::from(
      json, "a step",
      {"type", "args", "filesHash", "force", "forceUpload", "resolveSymlinks", "gzip"}));
  const std::string type = TRY(step.text("type", 64)).value_or("");
  const auto* const form =
      std::ranges::find(kInstructionForms, to_lower(type), &InstructionForm::name);
  if (form == kInstructionForms.end())
    return fail(Fault::invalid, "'{}' is not RUN, COPY, ENV, WORKDIR or USER", printable(type));
  Instruction instruction{form->kind, TRY(read_arguments(step, *form)),
                          TRY(step.text("filesHash")).value_or(""),
                          TRY(step.flag("force")).value_or(false)};
  if (form->kind == Instruction::Kind::copy) TRY(check_files_hash(instruction.files_hash));
  return instruction;
}

Result<std::vector<Instruction>> read_instructions(const Fields& body) {
  std::vector<Instruction> instructions;
  const Json* const list = body.find("steps");
  if (list == nullptr) return instructions;
  if (!list->is_array() || list->size() > Definition::kMostInstructions)
    return fail(Fault::invalid, "steps must be a list of up to {}", Definition::kMostInstructions);
  for (const Json& step : *list) {
    const std::string which = fmt::format("step {}", instructions.size() + 1);
    instructions.push_back(TRY(about(which, read_instruction(step))));
  }
  return instructions;
}

Result<std::optional<Secret>> read_registry_login(const Fields& body) {
  const std::optional<Fields> login =
      TRY(body.object("fromImageRegistry", {"type", "username", "password", "serviceAccountJson",
                                            "awsAccessKeyId", "awsSecretAccessKey", "awsRegion"}));
  if (!login) return std::nullopt;
  const std::string type = TRY(login->text("type")).value_or("");
  if (type == "aws") {
    return fail(Fault::invalid,
                "Unclone does not exchange AWS keys for a login; give the image the user name AWS, "
                "and the password that 'aws ecr get-login-password' prints");
  }
  const bool is_google = type == "gcp";
  const std::string user = is_google ? "_json_key" : TRY(login->text("username")).value_or("");
  std::string password =
      TRY(login->text(is_google ? "serviceAccountJson" : "password", 64 * kKiB)).value_or("");
  if ((!is_google && type != "registry") || user.empty() || password.empty()) {
    return fail(Fault::invalid,
                "fromImageRegistry needs the type registry with username and password, or gcp "
                "with serviceAccountJson");
  }
  // Between the values of a JSON text, they mean nothing.
  if (is_google) std::erase_if(password, [](char one) { return one == '\n' || one == '\r'; });
  std::string both = user + ':' + password;
  wipe(password);
  return Secret::take(both);
}

}  // namespace

Result<Definition> Definition::parse(std::string_view body) {
  const Fields fields = TRY(Fields::parse(body, {"fromImage", "fromTemplate", "fromImageRegistry",
                                                 "force", "steps", "startCmd", "readyCmd"}));
  Definition definition{TRY(fields.text("fromImage")).value_or(""),
                        TRY(fields.text("fromTemplate")).value_or(""),
                        TRY(read_registry_login(fields)),
                        TRY(fields.flag("force")).value_or(false),
                        TRY(read_instructions(fields)),
                        TRY(fields.text("startCmd", kLongestArgument)).value_or(""),
                        TRY(fields.text("readyCmd", kLongestArgument)).value_or("")};
  if (definition.from_image.empty() == definition.from_template.empty())
    return fail(Fault::invalid, "give either fromImage or fromTemplate");
  return definition;
}

Result<void> check_files_hash(std::string_view hash) {
  if (is_hex(hash, 64)) return {};
  return fail(Fault::invalid, "the hash of a copy's files must be 64 hex digits");
}

}  // namespace unclone::api::builder
