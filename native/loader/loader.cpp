// A Node module that opens a library by its path. The prebuilt addon can't know where the user's cache is, and the
// dynamic linker reads its search path only once, but it takes a library that is open already for the one of that name.

#include <dlfcn.h>
#include <node_api.h>

#include <array>
#include <climits>

namespace {

/// JavaScript argument: the library's path. Throws with the dynamic linker's error message.
napi_value open_library(napi_env env, napi_callback_info info) {
  size_t count = 1;
  napi_value given = nullptr;
  std::array<char, PATH_MAX> path{};
  napi_get_cb_info(env, info, &count, &given, nullptr, nullptr);
  if (napi_get_value_string_utf8(env, given, path.data(), path.size(), nullptr) != napi_ok) {
    napi_throw_type_error(env, nullptr, "The path must be a string.");
  } else if (dlopen(path.data(), RTLD_LAZY | RTLD_LOCAL) == nullptr) {
    napi_throw_error(env, nullptr, dlerror());
  }
  return nullptr;
}

}  // namespace

NAPI_MODULE_INIT() {
  napi_value function = nullptr;
  napi_create_function(env, "open", NAPI_AUTO_LENGTH, open_library, nullptr, &function);
  napi_set_named_property(env, exports, "open", function);
  return exports;
}
