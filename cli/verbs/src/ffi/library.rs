//! Opens libibverbs and librdmacm at run time.

use std::ffi::c_void;
use std::sync::OnceLock;

use super::sys;

/// Names the function pointer inside one of bindgen's `Option`s.
pub(super) trait Nullable {
    type Pointer;
}

impl<F> Nullable for Option<F> {
    type Pointer = F;
}

macro_rules! library {
    ($($file:literal { $($name:ident: $type:ident @ $version:literal,)* })*) => {
        /// The functions of both libraries, which are never closed.
        pub(crate) struct Library {
            $($(pub(super) $name: <sys::$type as Nullable>::Pointer,)*)*
            /// From rdma-core 28 on. It alone can ask for relaxed ordering.
            pub(super) ibv_reg_mr_iova2: sys::ibv_reg_mr_iova2_fn,
        }

        impl Library {
            fn open() -> Result<Self, String> {
                let optional = symbol("libibverbs.so.1", "ibv_reg_mr_iova2", "IBVERBS_1.8");
                let optional = optional.unwrap_or(std::ptr::null_mut());
                // SAFETY: The type is from the headers, and null is its `None`.
                let ibv_reg_mr_iova2 = unsafe {
                    std::mem::transmute::<*mut c_void, sys::ibv_reg_mr_iova2_fn>(optional)
                };
                Ok(Self {ibv_reg_mr_iova2, $($($name: {
                    let address = symbol($file, stringify!($name), $version)?;
                    // SAFETY: The type is from the headers, which describe this version.
                    unsafe {
                        std::mem::transmute::<*mut c_void, <sys::$type as Nullable>::Pointer>(address)
                    }
                },)*)*})
            }
        }
    };
}

// Most of libibverbs's functions also have a version 1.0, which takes other structures.
library! {
    "libibverbs.so.1" {
        ibv_ack_cq_events: ibv_ack_cq_events_fn @ "IBVERBS_1.1",
        ibv_alloc_pd: ibv_alloc_pd_fn @ "IBVERBS_1.1",
        ibv_close_device: ibv_close_device_fn @ "IBVERBS_1.1",
        ibv_create_ah: ibv_create_ah_fn @ "IBVERBS_1.1",
        ibv_create_comp_channel: ibv_create_comp_channel_fn @ "IBVERBS_1.0",
        ibv_create_cq: ibv_create_cq_fn @ "IBVERBS_1.1",
        ibv_create_qp: ibv_create_qp_fn @ "IBVERBS_1.1",
        ibv_dealloc_pd: ibv_dealloc_pd_fn @ "IBVERBS_1.1",
        ibv_dereg_mr: ibv_dereg_mr_fn @ "IBVERBS_1.1",
        ibv_destroy_ah: ibv_destroy_ah_fn @ "IBVERBS_1.1",
        ibv_destroy_comp_channel: ibv_destroy_comp_channel_fn @ "IBVERBS_1.0",
        ibv_destroy_cq: ibv_destroy_cq_fn @ "IBVERBS_1.1",
        ibv_destroy_qp: ibv_destroy_qp_fn @ "IBVERBS_1.1",
        ibv_free_device_list: ibv_free_device_list_fn @ "IBVERBS_1.1",
        ibv_get_cq_event: ibv_get_cq_event_fn @ "IBVERBS_1.1",
        ibv_get_device_list: ibv_get_device_list_fn @ "IBVERBS_1.1",
        ibv_modify_qp: ibv_modify_qp_fn @ "IBVERBS_1.1",
        ibv_open_device: ibv_open_device_fn @ "IBVERBS_1.1",
        ibv_query_device: ibv_query_device_fn @ "IBVERBS_1.1",
        ibv_query_port: ibv_query_port_fn @ "IBVERBS_1.1",
        ibv_reg_mr_iova: ibv_reg_mr_iova_fn @ "IBVERBS_1.7",
    }
    "librdmacm.so.1" {
        rdma_accept: rdma_accept_fn @ "RDMACM_1.0",
        rdma_ack_cm_event: rdma_ack_cm_event_fn @ "RDMACM_1.0",
        rdma_bind_addr: rdma_bind_addr_fn @ "RDMACM_1.0",
        rdma_connect: rdma_connect_fn @ "RDMACM_1.0",
        rdma_create_event_channel: rdma_create_event_channel_fn @ "RDMACM_1.0",
        rdma_create_id: rdma_create_id_fn @ "RDMACM_1.0",
        rdma_create_qp: rdma_create_qp_fn @ "RDMACM_1.0",
        rdma_destroy_event_channel: rdma_destroy_event_channel_fn @ "RDMACM_1.0",
        rdma_destroy_id: rdma_destroy_id_fn @ "RDMACM_1.0",
        rdma_destroy_qp: rdma_destroy_qp_fn @ "RDMACM_1.0",
        rdma_disconnect: rdma_disconnect_fn @ "RDMACM_1.0",
        rdma_establish: rdma_establish_fn @ "RDMACM_1.2",
        rdma_get_cm_event: rdma_get_cm_event_fn @ "RDMACM_1.0",
        rdma_init_qp_attr: rdma_init_qp_attr_fn @ "RDMACM_1.2",
        rdma_listen: rdma_listen_fn @ "RDMACM_1.0",
        rdma_migrate_id: rdma_migrate_id_fn @ "RDMACM_1.0",
        rdma_reject: rdma_reject_fn @ "RDMACM_1.0",
        rdma_resolve_addr: rdma_resolve_addr_fn @ "RDMACM_1.0",
        rdma_resolve_route: rdma_resolve_route_fn @ "RDMACM_1.0",
        rdma_set_option: rdma_set_option_fn @ "RDMACM_1.0",
    }
}

impl Library {
    /// Opens the libraries, once. An error is the cause and the fix, in words.
    pub(crate) fn get() -> Result<&'static Self, &'static str> {
        static LIBRARY: OnceLock<Result<Library, String>> = OnceLock::new();
        LIBRARY
            .get_or_init(Self::open)
            .as_ref()
            .map_err(String::as_str)
    }
}

#[cfg(all(target_env = "gnu", not(target_feature = "crt-static")))]
fn symbol(file: &str, name: &str, version: &str) -> Result<*mut c_void, String> {
    use std::ffi::{CStr, CString};

    let [c_file, c_name, c_version] =
        [file, name, version].map(|text| CString::new(text).unwrap_or_default());
    // SAFETY: The name is a string, and these libraries may be loaded at any time.
    let handle = unsafe { libc::dlopen(c_file.as_ptr(), libc::RTLD_NOW) };
    if handle.is_null() {
        // SAFETY: After a failure it gives a string, which lasts until this thread's next such call.
        let reason = unsafe { CStr::from_ptr(libc::dlerror()) }.to_string_lossy();
        return Err(format!(
            "--user needs rdma-core's libraries ({reason}); install libibverbs1, librdmacm1 and \
             ibverbs-providers (Debian, Ubuntu) or libibverbs and librdmacm (Fedora, RHEL)"
        ));
    }
    // SAFETY: The handle is open, and both names are strings.
    let address = unsafe { libc::dlvsym(handle, c_name.as_ptr(), c_version.as_ptr()) };
    if address.is_null() {
        return Err(format!(
            "{file} has no {name}@{version}; --user needs rdma-core 25 or later"
        ));
    }
    Ok(address)
}

#[cfg(not(all(target_env = "gnu", not(target_feature = "crt-static"))))]
fn symbol(file: &str, _name: &str, _version: &str) -> Result<*mut c_void, String> {
    Err(format!(
        "this rdmalat is a static build, which cannot load {file}; \
         --user needs the rdmalat that is linked dynamically with glibc"
    ))
}

#[cfg(all(test, target_env = "gnu", not(target_feature = "crt-static")))]
mod tests {
    use super::symbol;

    #[test]
    fn a_missing_library_names_its_packages() {
        let why = symbol("libabsent.so.1", "ibv_alloc_pd", "IBVERBS_1.1").unwrap_err();
        assert!(
            why.contains("libabsent.so.1") && why.contains("libibverbs1"),
            "{why}"
        );
    }

    #[test]
    fn a_symbol_of_another_version_is_not_taken() {
        let why = symbol("libc.so.6", "getpid", "IBVERBS_1.7").unwrap_err();
        assert!(why.contains("getpid@IBVERBS_1.7"), "{why}");
    }
}
