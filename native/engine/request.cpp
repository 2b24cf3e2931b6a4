#include "engine/request.h"

#include <c10/util/Exception.h>

#include "core/failure.h"

namespace speechtok {

Error Error::current() {
  const auto out_of_memory = [] {
    return Error{"OUT_OF_MEMORY",
                 "The device ran out of memory. Free some, or lower --max-chunk (which changes the "
                 "tokens of recordings longer than a chunk)."};
  };
  try {
    throw;
  } catch (const Failure& failure) {
    return {failure.code(), failure.what()};
  } catch (const c10::OutOfMemoryError&) {
    return out_of_memory();
  } catch (const std::bad_alloc&) {
    return out_of_memory();
  } catch (const c10::Error& error) {
    if (tells_of_no_memory(error.what_without_backtrace())) return out_of_memory();
    return {"INTERNAL", error.what_without_backtrace()};
  } catch (const std::exception& error) {
    return {"INTERNAL", error.what()};
  } catch (...) {
    return {"INTERNAL", "An unknown native error."};
  }
}

}  // namespace speechtok
