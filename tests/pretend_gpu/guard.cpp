// Autograd asks a device for its streams and events. This answers for the pretend GPU.
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

using namespace c10;

struct Guard : impl::NoOpDeviceGuardImpl<DeviceType::CUDA> {
    Device getDevice() const override { return Device(DeviceType::CUDA, 0); }
    Device exchangeDevice(Device) const override { return getDevice(); }
    Stream getStream(Device) const noexcept override { return Stream(Stream::DEFAULT, getDevice()); }
    Stream exchangeStream(Stream) const noexcept override { return getStream(getDevice()); }
    void record(void**, const Stream&, const DeviceIndex, const EventFlag) const override {}
    void block(void*, const Stream&) const override {}
};

struct Hooks : at::CUDAHooksInterface {
    bool isBuilt() const override { return true; }
    bool hasPrimaryContext(DeviceIndex) const override { return true; }
};

extern "C" void install() {
    static Guard guard;
    impl::DeviceGuardImplRegistrar(DeviceType::CUDA, &guard);
    new (const_cast<at::CUDAHooksInterface*>(&at::detail::getCUDAHooks())) Hooks;
}
