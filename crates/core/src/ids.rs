//! Ids of tasks, machines and hosts: positions in the workload and the cluster, which is also how ties break.

macro_rules! id_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);

        impl $name {
            /// For engines. A policy gets its ids from events and the view.
            #[doc(hidden)]
            #[inline]
            pub const fn from_index(index: usize) -> Self {
                Self(index as u32)
            }

            /// The position in the input, from 0. Use it to index your own tables.
            #[inline]
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

id_type! {
    /// A task. Ids compare in file order.
    TaskId
}

id_type! {
    /// A machine. Ids compare in file order.
    MachineId
}

id_type! {
    /// A physical host, on which machines are VMs. Ids compare in file order.
    HostId
}
