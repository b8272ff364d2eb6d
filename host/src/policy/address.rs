//! Which addresses a guest may connect to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::{IpNet, Ipv4Net, Ipv6Net};

const fn v4(address: [u8; 4], len: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::from_octets(address), len)
}

const fn v6([a, b]: [u16; 2], len: u8) -> Ipv6Net {
    Ipv6Net::new_assert(Ipv6Addr::new(a, b, 0, 0, 0, 0, 0, 0), len)
}

/// From IANA's registries of special-purpose addresses.
const RESERVED_V4: [Ipv4Net; 15] = [
    v4([0, 0, 0, 0], 8),
    v4([10, 0, 0, 0], 8),
    v4([100, 64, 0, 0], 10),
    v4([127, 0, 0, 0], 8),
    // Azure's platform services, whose address is public in name only.
    v4([168, 63, 129, 16], 32),
    v4([169, 254, 0, 0], 16),
    v4([172, 16, 0, 0], 12),
    v4([192, 0, 0, 0], 24),
    v4([192, 0, 2, 0], 24),
    v4([192, 88, 99, 0], 24),
    v4([192, 168, 0, 0], 16),
    v4([198, 18, 0, 0], 15),
    v4([198, 51, 100, 0], 24),
    v4([203, 0, 113, 0], 24),
    v4([224, 0, 0, 0], 3),
];

const GLOBAL_V6: Ipv6Net = v6([0x2000, 0], 3);
const NAT64: Ipv6Net = v6([0x64, 0xff9b], 96);
const RESERVED_V6: [Ipv6Net; 4] = [
    v6([0x2001, 0], 23),
    v6([0x2001, 0xdb8], 32),
    v6([0x2002, 0], 16),
    v6([0x3fff, 0], 20),
];

/// Whether `address` is public, or is in one of the reserved ranges that a grant allows.
pub(crate) fn is_allowed(address: IpAddr, exceptions: &[IpNet]) -> bool {
    let address = address.to_canonical();
    is_public(address) || exceptions.iter().any(|network| network.contains(&address))
}

fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => !RESERVED_V4.iter().any(|range| range.contains(&address)),
        // A translator passes it on to the IPv4 address in its last bits.
        IpAddr::V6(address) if NAT64.contains(&address) => {
            is_public(Ipv4Addr::from_bits(address.to_bits() as u32).into())
        }
        IpAddr::V6(address) => {
            GLOBAL_V6.contains(&address)
                && !RESERVED_V6.iter().any(|range| range.contains(&address))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::network::parse_network;

    fn allowed(address: &str, exceptions: &[&str]) -> bool {
        let exceptions: Vec<_> = exceptions
            .iter()
            .map(|text| parse_network(text).unwrap())
            .collect();
        is_allowed(address.parse().unwrap(), &exceptions)
    }

    #[test]
    fn only_public_addresses_are_allowed() {
        let reserved = "0.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.8.8.8 168.63.129.16 \
            169.254.169.254 172.16.0.0 172.31.255.255 192.0.0.192 192.168.1.1 198.19.0.1 224.0.0.1 \
            255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:127.0.0.1 ::ffff:a9fe:a9fe 64:ff9b::10.0.0.1 \
            64:ff9b:1::1 2001::1 2001:db8::1 2002:7f00:1:: fc00::1 fd00:ec2::254 fe80::1 ff02::1";
        for address in reserved.split(' ') {
            assert!(!allowed(address, &[]), "{address}");
        }
        let public = "9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 \
            223.255.255.255 ::ffff:11.0.0.0 64:ff9b::11.0.0.0 2001:200:: 2a00::1";
        for address in public.split(' ') {
            assert!(allowed(address, &[]), "{address}");
        }
    }

    #[test]
    fn an_exception_covers_its_range_in_any_spelling() {
        assert!(allowed("10.1.2.3", &["10.1.0.0/16"]) && allowed("::ffff:10.1.2.3", &["10.1.2.3"]));
        assert!(!allowed("10.2.0.0", &["10.1.0.0/16"]));
    }
}
