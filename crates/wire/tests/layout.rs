//! Compares the place of each field of a MAD with libibmad's tables, or else with the structures of
//! `ib_types.h`. Needs a C compiler, libibmad-dev and libopensm-dev.

use std::process::Command;

use railsight_wire::mad::sa::*;
use railsight_wire::mad::*;

const NONE: [&str; 0] = [];

const PRELUDE: &str = r#"
#include <stdio.h>
#include <string.h>
#include <infiniband/mad.h>
#include <iba/ib_types.h>
static _Alignas(8) unsigned char bytes[256], zeros[256];
#define FIELD(name) mad_encode_field(bytes, name, zeros)
#define MEMBER(type, member) memset(bytes + offsetof(type, member), 0, sizeof(((type *)0)->member))
#define SHOW(clear) memset(bytes, 0xff, 256); clear; fwrite(bytes, 1, 256, stdout);
"#;

/// A field's place is the bits that are cleared when it is set to zero.
struct Place {
    name: &'static str,
    /// What is left of bytes that were all ones.
    ours: Vec<u8>,
    /// A C statement that should leave the same.
    theirs: String,
}

macro_rules! cleared {
    (Mad, $($set:ident)+) => {
        Mad::from_bytes(&[0xff; Mad::BYTES])$(.$set(Field::from_bits(0)))+.bytes().to_vec()
    };
    ($type:ident, $($set:ident)+) => {
        $type(std::array::from_fn(|_| 0xff))$(.$set(Field::from_bits(0)))+.0.to_vec()
    };
}

macro_rules! libibmad {
    ($type:ident: $($set:ident $(+ $more:ident)* = $field:ident,)+) => {
        [$(Place {
            name: concat!(stringify!($type), "::", stringify!($set)),
            ours: cleared!($type, $set $($more)*),
            theirs: format!("FIELD({})", stringify!($field)),
        }),+]
    };
}

/// Several fields may share one member.
macro_rules! members {
    ($type:ident = $structure:literal: $($set:ident $(+ $more:ident)* = $member:literal,)+) => {
        [$(Place {
            name: concat!(stringify!($type), "::", stringify!($set)),
            ours: cleared!($type, $set $($more)*),
            theirs: format!("MEMBER({}, {})", $structure, $member),
        }),+]
    };
}

fn misplaced(fields: &[Place]) -> Vec<&'static str> {
    let directory = tempfile::tempdir().expect("a temporary directory");
    let (source, program) = (directory.path().join("places.c"), directory.path().join("places"));
    let body: String = fields.iter().map(|field| format!("SHOW({})\n", field.theirs)).collect();
    std::fs::write(&source, format!("{PRELUDE}int main(void) {{\n{body}}}\n")).expect("room");
    let mut cc = Command::new("cc");
    cc.arg(&source).args(["-I/usr/include/infiniband", "-libmad", "-o"]).arg(&program);
    let compiled = cc.output().expect("a C compiler named cc");
    assert!(compiled.status.success(), "{}", String::from_utf8_lossy(&compiled.stderr));

    let printed = Command::new(program).output().expect("the program to run").stdout;
    assert_eq!(printed.len(), fields.len() * Mad::BYTES);
    let pairs = fields.iter().zip(printed.chunks(Mad::BYTES));
    pairs
        .filter(|(field, theirs)| !theirs.starts_with(&field.ours))
        .map(|(field, _)| field.name)
        .collect()
}

#[test]
fn a_misplaced_field_is_caught() {
    let fields =
        libibmad! { PortInfo: set_lid = IB_PORT_LID_F, set_lmc = IB_PORT_MKEY_PROT_BITS_F, };
    assert_eq!(misplaced(&fields), ["PortInfo::set_lmc"]);
}

#[test]
fn the_headers_are_laid_out_as_others_have_them() {
    let mut fields = Vec::new();
    fields.extend(libibmad! { Mad:
        set_base_version = IB_MAD_BASEVER_F,
        set_class = IB_MAD_MGMTCLASS_F,
        set_class_version = IB_MAD_CLASSVER_F,
        set_returning = IB_DRSMP_DIRECTION_F,
        set_status = IB_DRSMP_STATUS_F,
        set_hop_pointer = IB_DRSMP_HOPPTR_F,
        set_hop_count = IB_DRSMP_HOPCNT_F,
        set_agent + set_transaction = IB_MAD_TRID_F,
        set_attribute_id = IB_MAD_ATTRID_F,
        set_modifier = IB_MAD_ATTRMOD_F,
        set_m_key = IB_MAD_MKEY_F,
        set_directed_source = IB_DRSMP_DRSLID_F,
        set_directed_destination = IB_DRSMP_DRDLID_F,
        set_rmpp_version = IB_SA_RMPP_VERS_F,
        set_rmpp_type = IB_SA_RMPP_TYPE_F,
        set_rmpp + set_first_segment + set_last_segment = IB_SA_RMPP_FLAGS_F,
        set_segment = IB_SA_RMPP_SEGNUM_F,
        set_payload_length = IB_SA_RMPP_LEN_F,
        set_sa_key = IB_SA_MKEY_F,
        set_record_stride = IB_SA_ATTROFFS_F,
        set_components = IB_SA_COMPMASK_F,
    });
    fields.extend(members! { Mad = "ib_mad_t":
        set_method = "method",
    });
    assert_eq!(misplaced(&fields), NONE);
}

#[test]
fn port_info_is_laid_out_as_libibmad_has_it() {
    let mut fields = Vec::new();
    fields.extend(libibmad! { PortInfo:
        set_m_key = IB_PORT_MKEY_F,
        set_subnet_prefix = IB_PORT_GID_PREFIX_F,
        set_lid = IB_PORT_LID_F,
        set_master_lid = IB_PORT_SMLID_F,
        set_capabilities = IB_PORT_CAPMASK_F,
        set_m_key_lease_period = IB_PORT_MKEY_LEASE_F,
        set_local_port = IB_PORT_LOCAL_PORT_F,
        set_widths_enabled = IB_PORT_LINK_WIDTH_ENABLED_F,
        set_widths_supported = IB_PORT_LINK_WIDTH_SUPPORTED_F,
        set_width_active = IB_PORT_LINK_WIDTH_ACTIVE_F,
        set_speeds_supported = IB_PORT_LINK_SPEED_SUPPORTED_F,
        set_state = IB_PORT_STATE_F,
        set_physical_state = IB_PORT_PHYS_STATE_F,
        set_link_down_default = IB_PORT_LINK_DOWN_DEF_F,
        set_m_key_protection = IB_PORT_MKEY_PROT_BITS_F,
        set_lmc = IB_PORT_LMC_F,
        set_speed_active = IB_PORT_LINK_SPEED_ACTIVE_F,
        set_speeds_enabled = IB_PORT_LINK_SPEED_ENABLED_F,
        set_neighbour_mtu = IB_PORT_NEIGHBOR_MTU_F,
        set_master_sl = IB_PORT_SMSL_F,
        set_vl_cap = IB_PORT_VL_CAP_F,
        set_vl_high_limit = IB_PORT_VL_HIGH_LIMIT_F,
        set_arbitration_high_cap = IB_PORT_VL_ARBITRATION_HIGH_CAP_F,
        set_arbitration_low_cap = IB_PORT_VL_ARBITRATION_LOW_CAP_F,
        set_mtu_cap = IB_PORT_MTU_CAP_F,
        set_vl_stall_count = IB_PORT_VL_STALL_COUNT_F,
        set_head_of_queue_lifetime = IB_PORT_HOQ_LIFE_F,
        set_operational_vls = IB_PORT_OPER_VLS_F,
        set_enforces_inbound = IB_PORT_PART_EN_INB_F,
        set_enforces_outbound = IB_PORT_PART_EN_OUTB_F,
        set_m_key_violations = IB_PORT_MKEY_VIOL_F,
        set_client_reregister = IB_PORT_CLIENT_REREG_F,
        set_subnet_timeout = IB_PORT_SUBN_TIMEOUT_F,
        set_local_phy_errors = IB_PORT_LOCAL_PHYS_ERR_F,
        set_overrun_errors = IB_PORT_OVERRUN_ERR_F,
        set_second_capabilities = IB_PORT_CAPMASK2_F,
        set_extended_speed_active = IB_PORT_LINK_SPEED_EXT_ACTIVE_F,
        set_extended_speeds_supported = IB_PORT_LINK_SPEED_EXT_SUPPORTED_F,
        set_extended_speeds_enabled = IB_PORT_LINK_SPEED_EXT_ENABLED_F,
    });
    assert_eq!(misplaced(&fields), NONE);
}

#[test]
fn the_other_attributes_are_laid_out_as_others_have_them() {
    let mut fields = Vec::new();
    fields.extend(libibmad! { NodeInfo:
        set_base_version = IB_NODE_BASE_VERS_F,
        set_class_version = IB_NODE_CLASS_VERS_F,
        set_node_type = IB_NODE_TYPE_F,
        set_port_count = IB_NODE_NPORTS_F,
        set_system_guid = IB_NODE_SYSTEM_GUID_F,
        set_node_guid = IB_NODE_GUID_F,
        set_port_guid = IB_NODE_PORT_GUID_F,
        set_partition_cap = IB_NODE_PARTITION_CAP_F,
        set_device_id = IB_NODE_DEVID_F,
        set_revision = IB_NODE_REVISION_F,
        set_local_port = IB_NODE_LOCAL_PORT_F,
        set_vendor_id = IB_NODE_VENDORID_F,
    });
    fields.extend(libibmad! { SwitchInfo:
        set_linear_cap = IB_SW_LINEAR_FDB_CAP_F,
        set_multicast_cap = IB_SW_MCAST_FDB_CAP_F,
        set_linear_top = IB_SW_LINEAR_FDB_TOP_F,
        set_lifetime = IB_SW_LIFE_TIME_F,
        set_port_state_changed = IB_SW_STATE_CHANGE_F,
        set_enforcement_cap = IB_SW_PARTITION_ENFORCE_CAP_F,
        set_can_enforce_inbound = IB_SW_PARTITION_ENF_INB_F,
        set_can_enforce_outbound = IB_SW_PARTITION_ENF_OUTB_F,
        set_enhanced_port_0 = IB_SW_ENHANCED_PORT0_F,
        set_multicast_top = IB_SW_MCAST_FDB_TOP_F,
    });
    fields.extend(libibmad! { SmInfo:
        set_guid = IB_SMINFO_GUID_F,
        set_sm_key = IB_SMINFO_KEY_F,
        set_activity = IB_SMINFO_ACT_F,
        set_priority = IB_SMINFO_PRIO_F,
        set_state = IB_SMINFO_STATE_F,
    });
    fields.extend(libibmad! { Notice:
        set_generic = IB_NOTICE_IS_GENERIC_F,
        set_severity = IB_NOTICE_TYPE_F,
        set_producer = IB_NOTICE_PRODUCER_F,
        set_number = IB_NOTICE_TRAP_NUMBER_F,
        set_issuer = IB_NOTICE_ISSUER_LID_F,
        set_switch = IB_NOTICE_DATA_LID_F,
        set_lid = IB_NOTICE_DATA_144_LID_F,
    });
    fields.extend(members! { Notice = "ib_mad_notice_attr_t":
        set_gid = "data_details.ntc_64_67.gid",
        set_port = "data_details.ntc_129_131.port_num",
    });
    assert_eq!(misplaced(&fields), NONE);
}

#[test]
fn the_records_are_laid_out_as_others_have_them() {
    let mut fields = Vec::new();
    fields.extend(libibmad! { PathRecord:
        set_destination = IB_SA_PR_DGID_F,
        set_source = IB_SA_PR_SGID_F,
        set_destination_lid = IB_SA_PR_DLID_F,
        set_source_lid = IB_SA_PR_SLID_F,
        set_path_count = IB_SA_PR_NPATH_F,
        set_service_level = IB_SA_PR_SL_F,
    });
    fields.extend(members! { PathRecord = "ib_path_rec_t":
        set_service_id = "service_id",
        set_traffic_class = "tclass",
        set_reversible + set_path_count = "num_path",
        set_pkey = "pkey",
        set_qos_class + set_service_level = "qos_class_sl",
        set_mtu_selector + set_mtu = "mtu",
        set_rate_selector + set_rate = "rate",
        set_lifetime_selector + set_lifetime = "pkt_life",
        set_preference = "preference",
    });
    fields.extend(libibmad! { MemberRecord:
        set_mgid = IB_SA_MCM_MGID_F,
        set_port = IB_SA_MCM_PORTGID_F,
        set_q_key = IB_SA_MCM_QKEY_F,
        set_mlid = IB_SA_MCM_MLID_F,
        set_mtu = IB_SA_MCM_MTU_F,
        set_traffic_class = IB_SA_MCM_TCLASS_F,
        set_pkey = IB_SA_MCM_PKEY_F,
        set_rate = IB_SA_MCM_RATE_F,
        set_service_level = IB_SA_MCM_SL_F,
        set_flow_label = IB_SA_MCM_FLOW_LABEL_F,
        set_join_state = IB_SA_MCM_JOIN_STATE_F,
        set_proxy = IB_SA_MCM_PROXY_JOIN_F,
    });
    fields.extend(members! { MemberRecord = "ib_member_rec_t":
        set_mtu_selector + set_mtu = "mtu",
        set_rate_selector + set_rate = "rate",
        set_lifetime_selector + set_lifetime = "pkt_life",
        set_service_level + set_flow_label + set_hop_limit = "sl_flow_hop",
        set_scope + set_join_state = "scope_state",
    });
    fields.extend(libibmad! { ServiceRecord:
        set_id = IB_SA_SR_ID_F,
        set_port = IB_SA_SR_GID_F,
        set_pkey = IB_SA_SR_PKEY_F,
        set_lease = IB_SA_SR_LEASE_F,
    });
    fields.extend(libibmad! { GuidRecord:
        set_lid = IB_SA_GIR_LID_F,
        set_block = IB_SA_GIR_BLOCKNUM_F,
        set_first_guid = IB_SA_GIR_GUID0_F,
    });
    fields.extend(libibmad! { ClassPortInfo:
        set_base_version = IB_CPI_BASEVER_F,
        set_class_version = IB_CPI_CLASSVER_F,
        set_capabilities = IB_CPI_CAPMASK_F,
        set_second_capabilities = IB_CPI_CAPMASK2_F,
        set_response_time = IB_CPI_RESP_TIME_VALUE_F,
    });
    fields.extend(members! { InformInfo = "ib_inform_info_t":
        set_gid = "gid",
        set_first_lid = "lid_range_begin",
        set_last_lid = "lid_range_end",
        set_generic = "is_generic",
        set_subscribe = "subscribe",
        set_severity = "trap_type",
        set_number = "g_or_v.generic.trap_num",
    });
    fields.extend(members! { LinkRecord = "ib_link_record_t":
        set_from_lid = "from_lid",
        set_from_port = "from_port_num",
        set_to_port = "to_port_num",
        set_to_lid = "to_lid",
    });
    fields.extend(members! { PortInfoRecord = "ib_portinfo_record_t":
        set_lid = "lid",
        set_port = "port_num",
    });
    fields.extend(members! { ForwardingRecord = "ib_lft_record_t":
        set_lid = "lid",
        set_block = "block_num",
    });
    fields.extend(members! { PkeyRecord = "ib_pkey_table_record_t":
        set_lid = "lid",
        set_block = "block_num",
        set_port = "port_num",
    });
    assert_eq!(misplaced(&fields), NONE);
}
