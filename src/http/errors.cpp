#include "http/errors.h"

#include <algorithm>
#include <array>

namespace unclone::http {
namespace {

constexpr std::array kErrorForms = {
    ErrorForm{Fault::internal, 500, "internal"},
    ErrorForm{Fault::invalid, 400, "invalid_request"},
    ErrorForm{Fault::anonymous, 401, "unauthenticated"},
    ErrorForm{Fault::denied, 403, "forbidden"},
    ErrorForm{Fault::not_found, 404, "not_found"},
    ErrorForm{Fault::wrong_method, 405, "method_not_allowed"},
    ErrorForm{Fault::conflict, 409, "conflict"},
    ErrorForm{Fault::refused, 409, "policy_refused"},
    ErrorForm{Fault::not_baked, 409, "not_baked"},
    ErrorForm{Fault::too_large, 413, "too_large"},
    ErrorForm{Fault::failed, 422, "command_failed"},
    ErrorForm{Fault::no_memory, 429, "over_capacity"},
    ErrorForm{Fault::over_quota, 429, "over_quota"},
    ErrorForm{Fault::busy, 429, "busy"},
    ErrorForm{Fault::damaged, 500, "damaged"},
    ErrorForm{Fault::guest, 502, "guest_failed"},
    ErrorForm{Fault::unavailable, 503, "unavailable"},
    ErrorForm{Fault::timeout, 504, "timeout"},
    ErrorForm{Fault::no_space, 507, "no_space"},
};

template <class Key>
const ErrorForm& find_form(Key ErrorForm::* field, Key key) {
  const auto* const found = std::ranges::find(kErrorForms, key, field);
  return found == kErrorForms.end() ? kErrorForms.front() : *found;
}

}  // namespace

const ErrorForm& form_of(Fault fault) {
  return find_form(&ErrorForm::fault, fault);
}

Failure error_from(const nlohmann::ordered_json& answer, long status) {
  const auto error = answer.find("error");
  if (error == answer.end() || !error->is_object())
    return fail(Fault::internal, "the server answered with status {}, and not as Unclone does",
                status);
  const auto text = [&](const char* name) -> std::string_view {
    const auto found = error->find(name);
    if (found == error->end() || !found->is_string()) return {};
    return found->get_ref<const std::string&>();
  };
  return fail(find_form(&ErrorForm::code, text("code")).fault, "{}", text("message"));
}

}  // namespace unclone::http
