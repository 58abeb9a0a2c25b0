//! What a bandwidth test does.

use crate::vocabulary;

vocabulary! {
    /// NCCL's collectives, and the one-way streams that hosts without GPUs run in their place.
    #[derive(Default)]
    pub enum Collective {
        #[default]
        AllReduce = "all_reduce",
        AllGather = "all_gather",
        ReduceScatter = "reduce_scatter",
        AllToAll = "alltoall",
        Broadcast = "broadcast",
        SendRecv = "sendrecv",
        Reduce = "reduce",
        Gather = "gather",
        Scatter = "scatter",
        AllToAllV = "alltoallv",
        Hypercube = "hypercube",
        RdmaWrite = "rdma_write",
        RdmaRead = "rdma_read",
        RdmaSend = "rdma_send",
        TcpStream = "tcp_stream",
    }
}

impl Collective {
    /// Those that our own runner calls. The other collectives come only from nccl-tests' logs.
    pub const RUNNABLE: [Self; 6] = [
        Self::AllReduce,
        Self::AllGather,
        Self::ReduceScatter,
        Self::AllToAll,
        Self::Broadcast,
        Self::SendRecv,
    ];

    pub fn is_nccl(self) -> bool {
        !matches!(self, Self::RdmaWrite | Self::RdmaRead | Self::RdmaSend | Self::TcpStream)
    }

    /// Whether the data flows one way, so that a run from A to B says nothing of B to A.
    pub fn is_one_way(self) -> bool {
        !self.is_nccl()
            || matches!(self, Self::Broadcast | Self::Reduce | Self::Gather | Self::Scatter)
    }

    /// busbw ÷ algbw, as nccl-tests defines it.
    pub fn bus_factor(self, ranks: u32) -> f64 {
        let others = f64::from(ranks.saturating_sub(1)) / f64::from(ranks.max(1));
        match self {
            Self::AllReduce => 2.0 * others,
            Self::AllGather
            | Self::ReduceScatter
            | Self::AllToAll
            | Self::AllToAllV
            | Self::Gather
            | Self::Scatter => others,
            _ => 1.0,
        }
    }
}
