#include "programs/rewrite.h"

#include <ATen/ops/scaled_dot_product_attention.h>
#include <ATen/ops/stack.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "core/interrupt.h"
#include "ops/attention.h"
#include "ops/conv.h"
#include "ops/linear.h"
#include "ops/tuning.h"
#include "programs/conv_chains.h"

namespace speechtok::programs {
namespace {

using namespace ops;

using Inputs = std::vector<at::Tensor>;

/// A stride, dilation or padding past this could overflow the arithmetic on rows.
constexpr int64_t kLargestStep = int64_t{1} << 20;
constexpr std::string_view kAttention = "aten::scaled_dot_product_attention";

c10::IValue setting(const Call& call, size_t index) {
  return (index < call.arguments ? call.constant(index) : std::nullopt).value_or(c10::IValue("not a constant"));
}

/// Gives a float32 constant, an undefined tensor for None, or nullopt for any other value.
std::optional<at::Tensor> parameter(const Call& call, size_t index) {
  const auto value = setting(call, index);
  if (value.isNone()) return at::Tensor();
  if (!value.isTensor() || value.toTensor().scalar_type() != c10::kFloat) return std::nullopt;
  return value.toTensor().detach().contiguous();
}

std::optional<int64_t> only_integer(const c10::IValue& value) {
  if (!value.isIntList() || value.toIntList().size() != 1) return std::nullopt;
  return value.toIntList().get(0);
}

bool is_false(const c10::IValue& value) {
  return value.isBool() && !value.toBool();
}

std::optional<Activation> activation_of(const Call& call) {
  if (call.op != "aten::gelu" || call.arguments != 2 || !setting(call, 1).isString()) return std::nullopt;
  return setting(call, 1).toStringRef() == "tanh" ? Activation::kGeluTanh : Activation::kGelu;
}

/// Applies a function of [rows, width] along the last axis.
at::Tensor by_rows(const at::Tensor& input, const std::function<at::Tensor(const at::Tensor&)>& function) {
  TORCH_CHECK(input.dim() > 0 && input.is_floating_point(), "a layer is given a tensor of another kind");
  auto shape = input.sizes().vec();
  const auto rows = function(input.reshape({-1, input.size(-1)}));
  shape.back() = rows.size(1);
  return rows.view(shape);
}

class Rewriter {
 public:
  Rewriter(bool keeps_strides, const Target& target) : target_(target), keeps_strides_(keeps_strides) {}

  /// Its `run` is empty if there is none.
  Replacement replacement_for(const Call& call, Activation activation) const {
    const std::string& op = call.op;
    if (op == "aten::linear") return linear(call, activation);
    if (op == "aten::conv1d") return conv(call, /*groups_at=*/6, activation);
    const bool is_general_conv = op == "aten::_convolution" || op == "aten::convolution";
    if (is_general_conv && is_false(setting(call, 6))) return conv(call, /*groups_at=*/8, activation);
    if (op == "aten::layer_norm") return norm(call, activation);
    if (op == kAttention) return unmasked_attention(call);
    if (const auto own = activation_of(call); own && target_.device.is_cpu()) return pointwise(*own);
    return {};
  }

 private:
  static Replacement of_one(std::function<at::Tensor(const at::Tensor&)> function) {
    Replacement replacement;
    replacement.run = [function = std::move(function)](const Inputs& inputs) { return function(inputs.at(0)); };
    return replacement;
  }

  static Replacement product(std::function<at::Tensor(const at::Tensor&)> function) {
    Replacement replacement = of_one(std::move(function));
    replacement.takes_narrow = true;
    return replacement;
  }

  Replacement linear(const Call& call, Activation activation) const {
    const auto weight = parameter(call, 1);
    const auto bias = parameter(call, 2);
    if (!weight || !bias || weight->dim() != 2 || (bias->defined() && bias->numel() != weight->size(0))) return {};
    // Only feed-forward layers take 8 bits. They widen or narrow, but not threefold as a joined query, key and value
    // do.
    const auto [shorter, longer] = std::minmax({weight->size(0), weight->size(1)});
    const Target own = longer >= 2 * shorter && longer != 3 * shorter ? target_ : target_.in_16_bits();
    return product([layer = Linear(*weight, *bias, own), activation](const at::Tensor& input) {
      return by_rows(input, [&](const at::Tensor& rows) { return layer(rows, activation); });
    });
  }

  /// The result keeps its channels last in memory, as the next norm or convolution wants them.
  Replacement conv(const Call& call, size_t groups_at, Activation activation) const {
    const auto weight = parameter(call, 1);
    const auto bias = parameter(call, 2);
    const auto stride = only_integer(setting(call, 3));
    const auto padding = only_integer(setting(call, 4));
    const auto dilation = only_integer(setting(call, 5));
    const auto groups = setting(call, groups_at);
    if (!weight || !bias || !stride || !padding || !dilation || !groups.isInt() || weight->dim() != 3) return {};
    // A depthwise filter would fill one column of a panel.
    if (groups.toInt() < 1 || *padding < 0 || (groups.toInt() > 1 && weight->size(1) == 1)) return {};
    // ATen is left to refuse what does not fit together.
    if (weight->size(0) % groups.toInt() != 0 || (bias->defined() && bias->sizes() != weight->sizes().slice(0, 1)))
      return {};
    if (std::max({*stride, *dilation, *padding}) > kLargestStep) return {};
    const Conv1d layer(*weight, *bias, {*stride, *dilation, groups.toInt(), *padding, *padding}, target_.in_16_bits());
    Replacement replacement = product([layer, activation, contiguous = keeps_strides_](const at::Tensor& input) {
      const auto batch = input.dim() == 2 ? input.unsqueeze(0) : input;
      TORCH_CHECK(batch.dim() == 3 && batch.is_floating_point(), "a convolution is given a tensor of another kind");
      TORCH_CHECK(layer.output_length(batch.size(2)) > 0, "the input is shorter than a convolution's kernel");
      const auto rows = layer(Packed::join(batch.transpose(1, 2).unbind(0)), activation).rows;
      auto output = rows.unflatten(0, {batch.size(0), -1}).transpose(1, 2);
      if (input.dim() == 2) output = output.squeeze(0);
      return contiguous ? output.contiguous() : output;
    });
    const auto of_rows = [layer, activation](const at::Tensor& rows) {
      return layer(Packed::single(rows), activation).rows;
    };
    if (*padding == 0) replacement.windowed = {of_rows, /*has_channels_last=*/false, layer.span(), *stride};
    return replacement;
  }

  Replacement norm(const Call& call, Activation activation) const {
    const auto scale = parameter(call, 2);
    const auto shift = parameter(call, 3);
    const auto epsilon = setting(call, 4);
    // Without a float32 scale, nothing says that the input is float32.
    if (!only_integer(setting(call, 1)) || !scale || !shift || !scale->defined() || !epsilon.isDouble()) return {};
    if (scale->sizes() != setting(call, 1).toIntVector() || (shift->defined() && shift->sizes() != scale->sizes()))
      return {};
    const Norm layer(*scale, *shift, epsilon.toDouble(), target_.in_float32());
    const auto of_rows = [layer, activation](const at::Tensor& rows) { return layer(rows, activation); };
    Replacement replacement = of_one([of_rows](const at::Tensor& input) { return by_rows(input, of_rows); });
    replacement.windowed = {of_rows, /*has_channels_last=*/true};
    return replacement;
  }

  Replacement pointwise(Activation activation) const {
    return of_one([layer = Norm::none(target_), activation](const at::Tensor& input) {
      if (input.dim() != 3 || input.numel() == 0 || input.scalar_type() != c10::kFloat)
        return activate(input, activation);
      const auto apply = [&](const at::Tensor& rows) { return layer(rows, activation); };
      return input.is_contiguous() ? by_rows(input, apply) : by_rows(input.transpose(1, 2), apply).transpose(1, 2);
    });
  }

  Replacement unmasked_attention(const Call& call) const {
    if (call.arguments != 8) return {};
    const auto dropout = setting(call, 4);
    const auto scale = setting(call, 6);
    if (!setting(call, 3).isNone() || !dropout.isDouble() || dropout.toDouble() != 0 || !is_false(setting(call, 5)) ||
        !(scale.isNone() || scale.isDouble()) || !is_false(setting(call, 7))) {
      return {};
    }
    Replacement replacement;
    replacement.inputs = 3;
    replacement.run = [target = target_, contiguous = keeps_strides_,
                       scale = scale.toOptional<double>()](const Inputs& parts) {
      const auto& queries = parts.at(0);  // [batch, heads, time, head width]
      if (queries.dim() != 4 || queries.numel() == 0 || queries.scalar_type() != c10::kFloat ||
          queries.sizes() != parts.at(1).sizes() || queries.sizes() != parts.at(2).sizes() || contiguous) {
        return at::scaled_dot_product_attention(queries, parts.at(1), parts.at(2), {}, 0, false, scale);
      }
      // Our attention has the usual scale, so any other goes into the queries.
      const double factor = scale ? *scale * std::sqrt(queries.size(3)) : 1;
      const auto scaled = static_cast<float>(factor) == 1 ? queries : queries * factor;
      const auto qkv = at::stack({scaled.transpose(1, 2), parts[1].transpose(1, 2), parts[2].transpose(1, 2)}, 2);
      const auto rows = attention(Packed::join(qkv.flatten(2).unbind(0)), queries.size(1), {}, target);
      return rows.view({queries.size(0), queries.size(2), queries.size(1), -1}).transpose(1, 2);
    };
    return replacement;
  }

  Target target_;
  bool keeps_strides_;
};

/// The only call that uses a result, directly or by way of transposes. If it is an activation, it can be fused.
std::optional<size_t> fusable_user(const std::vector<Call>& calls, size_t place) {
  if (calls[place].op == "aten::gelu" || calls[place].op == kAttention) return std::nullopt;
  auto user = calls[place].only_user();
  while (user && calls[*user].op == "aten::transpose") user = calls[*user].only_user();
  return user;
}

/// A result that goes only to our own products need not be widened on the way.
void let_narrow_values_pass(const std::vector<Call>& calls, std::map<size_t, Replacement>& replacements) {
  const auto takes_narrow = [&](size_t user) {
    return replacements.contains(user) && replacements.at(user).takes_narrow;
  };
  for (auto& [place, replacement] : replacements) {
    replacement.may_give_narrow = std::ranges::all_of(calls[replacement.last_call].users, takes_narrow);
  }
}

}  // namespace

at::Tensor Replacement::operator()(const Inputs& given) const {
  const auto result = run(given);
  // Our products work in float32. Any other op gives the type that it was given.
  return may_give_narrow ? result : result.to(takes_narrow ? c10::kFloat : given.front().scalar_type());
}

std::map<size_t, Replacement> rewrite(const std::vector<Call>& calls, bool keeps_strides, const Target& target) {
  std::map<size_t, Replacement> replacements;
  if (kernels_for(target) == nullptr && !target.is_tuned_gpu() && !target.splits_factors()) return replacements;
  std::set<size_t> fused;
  for (size_t place = 0; place < calls.size(); ++place) {
    const Call& call = calls[place];
    if (call.users.empty() || fused.contains(place)) continue;
    check_interrupt();
    const auto user = fusable_user(calls, place);
    const auto activation = user ? activation_of(calls[*user]) : std::nullopt;
    // As in the families that we know, the last third of a network bears 8 bits least.
    const Rewriter rewriter(keeps_strides, 3 * place < 2 * calls.size() ? target : target.in_16_bits());
    Replacement replacement = rewriter.replacement_for(call, activation.value_or(Activation::kNone));
    if (!replacement.run) continue;
    replacement.last_call = activation && user == call.users.front() ? *user : place;
    if (activation) fused.insert(*user);
    // Transposes that lie between the two stay, and the activation's own call then passes its input on.
    if (activation && replacement.last_call == place) {
      replacements.emplace(*user, Replacement{.run = [](const Inputs& inputs) { return inputs.at(0); },
                                              .last_call = *user,
                                              .changes_nothing = true});
    }
    replacements.emplace(place, std::move(replacement));
  }
  if (target.device.is_cpu()) join_conv_chains(calls, replacements, keeps_strides, target);
  let_narrow_values_pass(calls, replacements);
  return replacements;
}

}  // namespace speechtok::programs
