// Declares `ridgeline._runtime`, which _runtime.pyi describes. Only the package itself calls it.
#include "Gil.h"

#include "Dlpack.h"
#include "Execution.h"
#include "Generation.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;

namespace ridgeline::python {
namespace {

using BufferHandle = Handle<const Buffer>;
using EventHandle = Handle<const Event>;
using GpuHandle = Handle<const Gpu>;
using EngineHandle = Handle<const PlacedEngine>;
using ExecutionHandle = Handle<Execution>;
using HostBytes = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

std::span<const std::byte> asSpan(const HostBytes &bytes) {
  return std::as_bytes(std::span(bytes.data(), bytes.size()));
}

CUstream asStream(uintptr_t handle) {
  return reinterpret_cast<CUstream>(handle);
}

/// A name in a model need not be UTF-8.
nb::object decode(std::string_view text) {
  return nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "backslashreplace");
}

void raiseError(rl_status status, const char *message) {
  nb::object type = nb::module_::import_("ridgeline._errors").attr("for_status")(int(status));
  PyErr_SetObject(type.ptr(), decode(message).ptr());
}

void translateError(const std::exception_ptr &exception, void *) {
  try {
    std::rethrow_exception(exception);
  } catch (const RuntimeError &error) {
    raiseError(error.status(), error.what());
  } catch (const runtime::Error &error) {
    raiseError(error.status, error.what());
  }
}

void declareMemory(nb::module_ &module) {
  nb::class_<BufferHandle>(module, "Buffer").def_prop_ro("address", [](const BufferHandle &self) {
    return self->address;
  });
  nb::class_<EventHandle>(module, "Event")
      .def("wait", [](const EventHandle &self) { withoutGil([&] { self->wait(); }); })
      .def("order_before", [](const EventHandle &self, uintptr_t stream) {
        withoutGil([&] { self->orderBefore(asStream(stream)); });
      });
  nb::class_<GpuHandle>(module, "Gpu")
      .def("allocate",
           [](const GpuHandle &self, uint64_t bytes) -> BufferHandle {
             return withoutGil([&] { return self->allocate(bytes); });
           })
      .def("upload",
           [](const GpuHandle &self, const HostBytes &bytes) -> BufferHandle {
             return withoutGil([&] { return self->upload(asSpan(bytes)); });
           })
      .def("download",
           [](const GpuHandle &self, const BufferHandle &source, uint64_t bytes) -> BufferHandle {
             return withoutGil([&] { return self->download(*source.share(), bytes); });
           })
      .def("duplicate",
           [](const GpuHandle &self, const BufferHandle &source, uint64_t bytes) -> BufferHandle {
             return withoutGil([&] { return self->duplicate(*source.share(), bytes); });
           })
      .def("is_capturing", [](const GpuHandle &self, uintptr_t stream) {
        return withoutGil([&] { return self->isCapturing(asStream(stream)); });
      });
}

void declareDlpack(nb::module_ &module) {
  nb::class_<Layout>(module, "Layout")
      .def(nb::init<>())
      .def_rw("shape", &Layout::shape)
      .def_ro("strides", &Layout::strides)
      .def_rw("type", &Layout::type)
      .def_rw("device", &Layout::device)
      .def_rw("flags", &Layout::flags);
  module.def("consume_capsule", [](nb::handle capsule) -> std::pair<BufferHandle, Layout> {
    return consumeCapsule(capsule);
  });
  module.def("produce_capsule",
             [](const BufferHandle &buffer, const Layout &layout, bool isVersioned) {
               return produceCapsule(buffer.share(), layout, isVersioned);
             });
}

EngineHandle load(const auto &source, const std::string &device) {
  return withoutGil(
      [&] { return std::make_shared<const PlacedEngine>(Engine(source, device), device); });
}

nb::list describeTensors(std::span<const rl_tensor_info> tensors) {
  nb::list list;
  for (const rl_tensor_info &tensor : tensors) {
    nb::list shapes, axisNames;
    for (const int64_t *shape :
         {tensor.shape, tensor.min_shape, tensor.typical_shape, tensor.max_shape})
      shapes.append(Shape(shape, shape + tensor.rank));
    for (const char *name : std::span(tensor.axis_names, tensor.rank))
      axisNames.append(decode(name));
    list.append(nb::make_tuple(decode(tensor.name), rl_type_name(tensor.type), shapes, axisNames));
  }
  return list;
}

nb::dict describeEngine(const EngineHandle &self) {
  rl_engine_info info = self->engine.info();
  nb::dict metadata, dimensions, description;
  for (const auto &[key, value] : self->engine.metadata())
    metadata[decode(key)] = decode(value);
  for (const rl_symbol_info &symbol : self->engine.symbols())
    dimensions[decode(symbol.name)] =
        nb::make_tuple(symbol.min, symbol.typical, symbol.max, symbol.divisor);
  description["dims"] = dimensions;
  description["model_name"] = decode(info.model_name);
  description["architecture"] = decode(info.architecture);
  description["waits_for_data"] = info.waits_for_data != 0;
  description["max_batch_size"] = info.max_batch_size;
  description["gpu"] = decode(info.gpu);
  description["precision"] = decode(info.precision);
  description["device_name"] = decode(info.device_name);
  description["device_ordinal"] = info.device_ordinal;
  description["simulated"] = info.simulated != 0;
  description["weight_bytes"] = info.weight_bytes;
  description["arena_bytes"] = info.arena_bytes;
  description["inputs"] = describeTensors(self->inputs);
  description["outputs"] = describeTensors(self->outputs);
  description["metadata"] = metadata;
  return description;
}

void declareEngine(nb::module_ &module) {
  nb::class_<EngineHandle>(module, "Engine")
      .def("describe", describeEngine)
      .def("gpu", [](const EngineHandle &self) -> GpuHandle { return self->gpu; })
      .def("create_execution",
           [](const EngineHandle &self, bool hasCallersArena) -> ExecutionHandle {
             return withoutGil(
                 [&] { return std::make_shared<Execution>(self.share(), hasCallersArena); });
           });
  module.def("load_file", [](const nb::bytes &path, const std::string &device) {
    return load(std::string(path.c_str(), path.size()), device);
  });
  module.def("load_memory", [](const HostBytes &bytes, const std::string &device) {
    return load(asSpan(bytes), device);
  });
}

nb::list runOnHost(const ExecutionHandle &self,
                   const std::vector<std::pair<Shape, HostBytes>> &given) {
  std::vector<Execution::HostInput> inputs;
  for (const auto &[shape, bytes] : given)
    inputs.push_back({shape, asSpan(bytes)});
  nb::list results;
  for (auto &[shape, buffer] : withoutGil([&] { return self->runOnHost(inputs); }))
    results.append(nb::make_tuple(shape, BufferHandle(std::move(buffer))));
  return results;
}

/// To wait is part of the call, so that no KeyboardInterrupt can leave a run unchecked.
nb::tuple enqueue(const ExecutionHandle &self, const std::vector<const BufferHandle *> &given,
                  uintptr_t stream, bool waits) {
  std::vector<SharedBuffer> buffers;
  for (const BufferHandle *buffer : given)
    buffers.push_back(buffer->share());
  std::shared_ptr<const Event> end;
  std::vector<Shape> shapes = withoutGil([&] {
    end = self->enqueue(std::move(buffers), asStream(stream));
    if (waits) {
      end.reset();
      self->wait();
    }
    return self->resultShapes();
  });
  return nb::make_tuple(shapes, end ? nb::cast(EventHandle(std::move(end))) : nb::none());
}

void declareExecution(nb::module_ &module) {
  nb::class_<ExecutionHandle>(module, "Execution")
      .def("run_on_host", runOnHost)
      .def("set_shapes", [](const ExecutionHandle &self,
                            const std::vector<Shape> &shapes) { return self->setShapes(shapes); })
      .def("bind_arena",
           [](const ExecutionHandle &self, const BufferHandle &memory, uint64_t bytes) {
             withoutGil([&] { self->bindArena(memory.share(), bytes); });
           })
      .def("enqueue", enqueue)
      .def("wait", [](const ExecutionHandle &self) { withoutGil([&] { self->wait(); }); })
      .def_prop_ro("own_stream", [](const ExecutionHandle &self) {
        return reinterpret_cast<uintptr_t>(withoutGil([&] { return self->ownStream(); }));
      });
}

/// Each type's name, its number in ONNX and its bits.
nb::list listTypes() {
  nb::list types;
  for (engine::DataType type : engine::EnumValuesDataType())
    if (size_t bits = rl_type_bits(rl_type(type)))
      types.append(nb::make_tuple(rl_type_name(rl_type(type)), int(type), bits));
  return types;
}

} // namespace
} // namespace ridgeline::python

NB_MODULE(_runtime, module) {
  using namespace ridgeline::python;
  // A daemon thread rightly holds objects at exit.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translateError);
  module.def("version", rl_version);
  module.def("list_types", listTypes);
  module.def("has_real_driver", [] { return withoutGil(hasRealDriver); });
  declareMemory(module);
  declareDlpack(module);
  declareEngine(module);
  declareExecution(module);
  declareGeneration(module);
}
